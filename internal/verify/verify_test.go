package main

import (
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/scenarios"
)

func TestEveryScenarioIsValid(t *testing.T) {
	names, _ := filepath.Glob("scenarios/bench/*.yaml")
	names = append(names, "scenarios/audit/reference.yaml")
	if all, _ := scenarioFiles.ReadDir("scenarios/validate"); len(all) != len(validateChecks()) {
		t.Errorf("%d files for %d checks", len(all), len(validateChecks()))
	}
	for _, c := range validateChecks() {
		names = append(names, filepath.Join("scenarios", "validate", c.name+".yaml"))
	}
	for _, d := range drills() {
		if strings.HasSuffix(d.scenario, ".yaml") {
			d.scenario = filepath.Join("scenarios", "diagnosis", d.scenario)
		}
		names = append(names, d.scenario)
	}
	for _, name := range names {
		d, err := scenarios.Open(name)
		if err == nil {
			_, err = d.Resolve(scenarios.Options{})
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyAValueInRangeIsOK(t *testing.T) {
	for value, want := range map[float64]bool{0.5: true, 0.51: true, 0.4: false, 0.6: false, math.NaN(): false} {
		for _, r := range []row{
			near("near", format.Number, value, 0.5, 0.05),
			withinPoints("points", value, 0.5, 2),
			between("between", format.Number, value, 0.5, 0.51),
		} {
			if r.ok != want {
				t.Errorf("%v: %+v", value, r)
			}
		}
	}
}

func TestABinaryThatFailsIsAMiss(t *testing.T) {
	for suite, name := range map[string]string{
		"validate": "renewal", "overhead": "id-check", "diagnosis": "calm.*0.45", "replay": "direct-10", "bench": "memory",
	} {
		var out strings.Builder
		missed, err := verify(t.Context(), []string{suite, "-binary", "false", name}, &out)
		if missed != 1 || err != nil || !strings.Contains(out.String(), "MISS") {
			t.Errorf("%s: %d missed, error %v:\n%s", suite, missed, err, &out)
		}
	}
}

func TestBadUsageIsAnError(t *testing.T) {
	for _, args := range [][]string{nil, {"no-such-suite"}, {"validate", "no-such-check"}, {"validate", "a", "b"}} {
		if _, err := verify(t.Context(), args, io.Discard); err == nil {
			t.Errorf("%q passed", args)
		}
	}
}

func TestAnInterruptIsNoPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	_, err := verify(ctx, []string{"validate", "-binary", "false", "renewal"}, &out)
	if err == nil || !strings.Contains(out.String(), "0 of 1 checks passed") {
		t.Errorf("error %v:\n%s", err, &out)
	}
}

func TestServersReplyRealistically(t *testing.T) {
	t.Run("nginx", func(t *testing.T) {
		testenv.Need(t, "nginx")
		s, err := startNginx(&harness{ctx: t.Context(), dir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		defer s.stop()
		requireRealisticReplies(t, s.url)
	})
	t.Run("fasthttp", func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go func() { _ = fasthttp.Serve(listener, reply) }()
		requireRealisticReplies(t, "http://"+listener.Addr().String())

		var c fasthttp.RequestCtx
		if n := testing.AllocsPerRun(100, func() { reply(&c) }); n > 0 {
			t.Errorf("%v allocations a reply", n)
		}
	})
}

func requireRealisticReplies(t *testing.T, url string) {
	t.Helper()
	seen := map[string]bool{}
	for range 3 {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		id := response.Header.Get(requestIDHeader)
		if err != nil || len(body) < 500 || len(id) != 32 || seen[id] {
			t.Fatalf("%d bytes, request ID %q after %v, error %v", len(body), id, seen, err)
		}
		seen[id] = true
	}
}
