package runner

import (
	"errors"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/scenarios"
)

func TestCheckRefusesWhatRunWould(t *testing.T) {
	t.Setenv("REFUSE_TEST_SECRET", "hunter2-hunter2")
	own := func(more string) string { return "target: {url: 'http://127.0.0.1:1/{key}', " + more + "}\n" }
	const large = "data: {products: 600k, value_size: 16KB}\n"
	const onePort = "proxies: {redis: {listen: 7000, upstream: '127.0.0.1:1'}, " +
		"database: {listen: ':7000', upstream: '127.0.0.1:2'}}"
	for yaml, want := range map[string]string{
		large: "cache.preload",
		large + "cache: {preload: none, batch: {top: 600k, expires: 1s}}":            "cache.batch",
		large + "cache: {preload: none}\nstandby: {fallback: {snapshot: 100%}}":      "fallback.snapshot",
		large + "cache: {preload: none}":                                             "",
		own("command: [no-such-program]"):                                            "s.yaml:3: target.command",
		own("command: ['${REFUSE_TEST_SECRET}']"):                                    "target.command",
		own("reset: [./no-such-program]"):                                            "target.reset",
		own("command: [sh], stop: [no-such-program]"):                                "target.stop",
		own("command: [./built-by-reset], reset: [sh]"):                              "",
		own("command: [sh], stop: [sh, '${REFUSE_TEST_UNSET}']"):                     "REFUSE_TEST_UNSET is not set",
		own("command: [sh, '$${REFUSE_TEST_UNSET}'], body: '$${REFUSE_TEST_UNSET}'"): "",
		own("") + onePort: "proxies.database.listen",
		own("metrics: {redis: 'http://u:hunter2@h'}"):                         "target.metrics.redis",
		own("metrics: {database: 'oracle://u:hunter2@h/db'}"):                 "target.metrics.database",
		own("metrics: {prometheus: /metrics, series: {db_queries: q_total}}"): "target.metrics.prometheus",
		own("") + "abort: [{metric: db_queries, above: 5}]":                   "abort",
		own("ready: /health"): "target.ready",
		own("redis_key: 'p:{key}'") + "faults: [{at: 0s, kind: expire, top: 1}]": "address of your Redis",
	} {
		d, err := scenarios.Parse("s.yaml", t.TempDir(), []byte("duration: 1s\ntraffic: {s: {rate: 10}}\n"+yaml))
		if err != nil {
			t.Fatal(err)
		}
		r := New(Options{AllowExpire: true})
		_, err = r.Check(t.Context(), d, scenarios.Options{})
		if want == "" {
			if err != nil {
				t.Errorf("%s: %v", yaml, err)
			}
			continue
		}
		isInputError := errors.As(err, new(system.InputError))
		if !isInputError || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
			continue
		}
		if _, byRun := r.Prepare(t.Context(), d, scenarios.Options{}); byRun == nil || byRun.Error() != err.Error() {
			t.Errorf("%s: check says %v, and run %v", yaml, err, byRun)
		}
	}
}
