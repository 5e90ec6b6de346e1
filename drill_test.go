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
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	out := filepath.Join(t.TempDir(), "out")
	drill := cachedrill.Drill{YAML: twoStreams, URL: server.URL + "/{key}", Repeat: 2, Out: out, Log: t.Output()}
	result, err := drill.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := result.Err(); result.Verdict != cachedrill.Fail || !strings.Contains(err.Error(), "availability") {
		t.Errorf("%s: %v", result.Verdict, err)
	}
	w, err := result.Window(cachedrill.Part{Phase: "second", Streams: []string{"b"}})
	if err != nil || w.Count(record.Failed) != 2*40 {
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
	drill := cachedrill.Drill{YAML: twoStreams, Handler: handler, URL: "/{key}", Set: []string{"duration=1m"}}
	result, err := drill.Run(ctx)
	if !errors.Is(err, context.Canceled) || result.Verdict != cachedrill.Interrupted {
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
