package study

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func TestJudge(t *testing.T) {
	const available = "[{metric: availability, above: 99%}]"
	type counts = map[record.Metric]int64
	lost := counts{record.OK: 50, record.TimedOut: 50}
	flush := []record.Fault{{Kind: "flush"}}
	for name, c := range map[string]struct {
		expect   string
		outcomes counts
		busy     int64 // connections, of 10
		cores    float64
		problems []string
		faults   []record.Fault
		outcome  finding.Outcome
		limit    finding.Limit
		says     string
	}{
		"healthy": {expect: available, outcome: finding.Met},
		"full database": {
			expect: available, outcomes: lost, busy: 10, cores: 2,
			outcome: finding.Missed, limit: finding.Service, says: "database was full",
		},
		"full machine": {
			expect: available, outcomes: lost, cores: 1.9,
			outcome: finding.Missed, limit: finding.Machine, says: "1.9 of this machine's 2",
		},
		"neither full": {
			expect: available, outcomes: lost, cores: 1,
			outcome: finding.Missed, limit: finding.Service, says: "50%",
		},
		"a budget": {
			expect: "[{metric: db_demand, below: 5}]", cores: 2,
			outcome: finding.Missed, limit: finding.Service, says: "budget",
		},
		"unsent": {
			expect: available, outcomes: counts{record.OK: 50, record.Unsent: 50},
			outcome: finding.Overloaded, limit: finding.Machine,
		},
		"a server died": {
			expect: available, outcomes: lost, problems: []string{"Redis died"},
			outcome: finding.Invalid, says: "Redis died",
		},
		"readings missed": {expect: "[{metric: redis_memory, below: 1MB}]", outcome: finding.Invalid, says: "no data"},
		"no local cache": {
			expect:  "[{metric: local_hit_ratio, above: 80%}]",
			outcome: finding.Missed, limit: finding.Service, says: "local_hit_ratio",
		},
		"nothing answered": {
			expect: "[]", outcomes: counts{record.Failed: 100},
			outcome: finding.Missed, limit: finding.Service, says: "nothing was answered",
		},
		"a recovery that nothing measured": {
			expect: "[{metric: redis_recovery, fault: flush, below: 1s}]", faults: flush,
			outcome: finding.Invalid, says: "no data",
		},
		"a fault that never ran": {
			expect: "[{metric: recovery, fault: flush, below: 1s}]", outcome: finding.Invalid, says: "no such fault",
		},
		"not recovered by the end": {
			expect: "[{metric: recovery, fault: flush, below: 5s}]", faults: flush, outcomes: lost,
			outcome: finding.Missed, limit: finding.Service, says: "recovery",
		},
	} {
		if c.outcomes == nil {
			c.outcomes = counts{record.OK: 100}
		}
		c.outcomes[record.Offered] = 100
		run := record.Run{Start: record.Start{Variant: "v"}, Faults: c.faults}
		run.End = record.End{Ending: record.Finished, Problems: c.problems}
		run.Intervals = []record.Interval{{
			Length: time.Second, Streams: []record.Stream{{Counts: c.outcomes}},
			Counts: counts{record.DBDemand: 10, record.DBBusyTime: c.busy * 1e6},
			Gauges: map[record.Metric]float64{record.HarnessCPU: c.cores},
		}}
		r := judge(&record.Record{Runs: []record.Run{run}, Header: record.Header{
			Duration: time.Second, Interval: time.Second, Streams: []string{"s"}, Environment: record.Environment{Cores: 2},
			Variants: []record.Variant{{Name: "v", DBConnections: 10, Expect: settings.Must[[]record.Expectation](c.expect)}},
		}})
		if r.Outcome != c.outcome || r.Limit != c.limit || !strings.Contains(strings.Join(r.Reasons, " ")+r.Cause, c.says) {
			t.Errorf("%s: %+v", name, r)
		}
	}
}
