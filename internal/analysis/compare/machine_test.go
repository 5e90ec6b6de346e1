package compare

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestStarvedRunsAreNotCompared(t *testing.T) {
	slow := record.HistogramOf(map[time.Duration]int64{300 * time.Millisecond: 1000})
	punctual := record.HistogramOf(map[time.Duration]int64{time.Microsecond: 1000})
	fast := record.Expectation{Bound: record.Bound{
		Metric: "p99", Below: &record.Limit{Value: 0.015, Unit: record.Seconds},
	}}
	for _, c := range []struct {
		idleCores float64
		want      Verdict
		says      string
	}{
		{1, Regression, "p99"},
		{0, TooFewRuns, "this machine was too slow or busy"},
	} {
		base, next := twins()
		for _, rec := range []*record.Record{base, next} {
			rec.MaxLag = 100 * time.Millisecond
			rec.Variants[0].Expect = []record.Expectation{fast}
			eachInterval(rec.Runs, func(i *record.Interval) { i.Streams[0].Lag = punctual })
		}
		eachInterval(next.Runs, func(i *record.Interval) {
			i.Streams[0].Latency = slow
			i.Gauges = map[record.Metric]float64{
				record.MachineIdle: c.idleCores, record.MachineCPU: 2 - c.idleCores, record.CPUWait: 1,
			}
		})
		r := compared(t, base, next)
		if said := strings.Join(r.Reasons, "\n"); r.Verdict != c.want || !strings.Contains(said, c.says) {
			t.Errorf("with %v cores idle: got %s, want %s and %q in:\n%s", c.idleCores, r.Verdict, c.want, c.says, said)
		}
	}
}
