package cachedrill_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

const twoStreams = `
duration: 400ms
timeout: 5s
max_lag: 5s
phases: {first: 0s, second: 200ms}
traffic:
  a: {rate: 100, arrivals: uniform}
  b: {rate: 200, arrivals: uniform}
expect: [{metric: availability, above: 99%}]
`

func TestAFailingURLIsJudgedAndDrawn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer server.Close()
	out := filepath.Join(t.TempDir(), "out")
	result, err := cachedrill.Drill{YAML: twoStreams, URL: server.URL + "/{key}", Repeat: 2, Out: out, Log: t.Output()}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := result.Err(); result.Verdict != verdict.Fail || !strings.Contains(err.Error(), "availability") {
		t.Errorf("%s: %v", result.Verdict, err)
	}
	if w, err := result.Window(cachedrill.Part{Phase: "second", Streams: []string{"b"}}); err != nil || w.Count(record.Failed) != 2*40 {
		t.Errorf("want 40 failures in each repeat: %+v, %v", w, err)
	}
	for _, part := range []cachedrill.Part{{Variant: "x"}, {Phase: "x"}, {Streams: []string{"x"}}} {
		if _, err := result.Window(part); err == nil {
			t.Errorf("%+v was accepted", part)
		}
	}
	if _, err := os.Stat(filepath.Join(out, "report.html")); err != nil {
		t.Error(err)
	}
}

func TestWithNoTargetTheReferenceServiceIsDrilled(t *testing.T) {
	result, err := cachedrill.Drill{
		YAML: twoStreams, Redis: "embedded", DB: "embedded", Set: []string{"data.products=100", "service.redis.timeout=5s"},
	}.Run(t.Context())
	if err != nil || result.Err() != nil {
		t.Fatal(err, result)
	}
	if w, _ := result.Window(cachedrill.Part{}); w.Count(record.OK) != 120 || w.Count(record.RedisHits) == 0 {
		t.Errorf("%d ok, %d hits", w.Count(record.OK), w.Count(record.RedisHits))
	}
}

func TestCancellingGivesAPartialResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	handler := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() })
	result, err := cachedrill.Drill{YAML: twoStreams, Handler: handler, URL: "/{key}", Set: []string{"duration=1m"}}.Run(ctx)
	if !errors.Is(err, context.Canceled) || result.Verdict != verdict.Interrupted {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, drill := range map[string]cachedrill.Drill{
		"either Scenario or YAML": {},
		"URL is a path":           {YAML: twoStreams, Handler: http.NotFoundHandler()},
		"incident":                {Scenario: "incidnet"},
		"drill.yaml:1":            {YAML: "durration: 1s"},
	} {
		if _, err := drill.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
