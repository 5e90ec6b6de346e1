package compare

import (
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

func TestDBCPU(t *testing.T) {
	use := func(rec *record.Record, share float64) {
		eachInterval(rec.Runs, func(i *record.Interval) {
			i.Gauges = map[record.Metric]float64{record.DBCPU: share, record.DBCPULimit: 0.25}
		})
	}
	for share, want := range map[float64]Verdict{0.22: Pass, 0.6: Regression} {
		base, next := twins()
		use(base, 0.2)
		use(next, share)
		if got := compared(t, base, next).Verdict; got != want {
			t.Errorf("from 0.2 to %v: %s", share, got)
		}
	}

	base, next := twins()
	base.Environment.DBThrottle, next.Environment.DBThrottle = record.ThrottleCgroup, record.ThrottleSignals
	_, err := Compare(Side{Record: base}, Side{Record: next}, Limits{})
	if err == nil || !strings.Contains(err.Error(), "cgroup → signals") {
		t.Errorf("sides that were limited in different ways: %v", err)
	}
}
