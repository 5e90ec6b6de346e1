package verdict_test

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func TestCapExplainsOnlyWhatTheWaitsCanHaveCaused(t *testing.T) {
	const (
		available = "{metric: availability, above: 99%}"
		fast      = "{metric: p99, below: 100ms}"
	)
	for name, c := range map[string]struct {
		expect                        string
		slow, timedOut, failed, waits int64 // of 1,000 requests
		busy                          int64 // connections, of the database's 10
		want                          bool
	}{
		"timeouts that all waited":   {expect: available, timedOut: 100, waits: 300, want: true},
		"more timeouts than waits":   {expect: available, timedOut: 100, waits: 50},
		"no waits":                   {expect: available, timedOut: 100},
		"errors from the service":    {expect: available, failed: 100, waits: 300},
		"a full database":            {expect: available, timedOut: 100, waits: 300, busy: 10},
		"slow answers that waited":   {expect: fast, slow: 100, waits: 95, want: true},
		"slow before the cap filled": {expect: fast, slow: 100, waits: 50},
		"a ceiling over the timeout": {expect: "{metric: p99, below: 2s}", timedOut: 100, waits: 300, want: true},
		"a mean":                     {expect: "{metric: mean, below: 20ms}", slow: 100, waits: 100, want: true},
		"a count of timeouts": {
			expect: "{metric: timed_out, below: 1, total: true}", timedOut: 5, waits: 5,
			want: true,
		},
		"a budget":       {expect: "{metric: db_demand, below: 5}", waits: 300},
		"nothing missed": {expect: available, waits: 300},
	} {
		ok := 1000 - c.timedOut - c.failed
		run := &record.Run{Start: record.Start{Variant: "v"}, End: record.End{Ending: record.Finished}}
		run.Intervals = []record.Interval{{
			Length: time.Second,
			Counts: map[record.Metric]int64{record.DBDemand: 10, record.DBBusyTime: c.busy * 1e6},
			Streams: []record.Stream{{
				Counts: map[record.Metric]int64{
					record.Offered: 1000, record.OK: ok, record.TimedOut: c.timedOut, record.Failed: c.failed,
					record.PoolWaits: c.waits,
				},
				Latency: record.HistogramOf(map[time.Duration]int64{
					time.Millisecond: ok - c.slow, 500 * time.Millisecond: c.slow, time.Second: c.timedOut,
				}),
			}},
		}}
		expect := []record.Expectation{settings.Must[record.Expectation](c.expect)}
		h := &record.Header{
			Duration: time.Second, Interval: time.Second, Timeout: time.Second, Streams: []string{"s"},
			Variants: []record.Variant{{Name: "v", DBConnections: 10, Expect: expect}},
		}
		if check := verdict.JudgeRun(h, run).Checks[0]; verdict.CapExplains(h, run, check) != c.want {
			t.Errorf("%s: %v: explained is not %v", name, check, c.want)
		}
	}
}
