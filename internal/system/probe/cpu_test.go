package probe

import (
	"math"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
)

func TestTheShareOfAnAllowanceThatChanges(t *testing.T) {
	const ms = time.Millisecond
	src := &source{Probe: Probe{CPU: record.DBCores, CPULimit: record.DBCPULimit, CPUShare: record.DBCPU}}
	var intervals []record.Interval
	for i, stats := range []meter.Stats{
		{CPU: 1000 * ms, CPUAllowed: 0},
		{CPU: 1100 * ms, CPUAllowed: 1000 * ms}, // one core
		{CPU: 1430 * ms, CPUAllowed: 1550 * ms}, // squeezed to a tenth halfway
		{CPU: 1540 * ms, CPUAllowed: 1650 * ms}, // a burst
		{},
		{CPU: 1600 * ms, CPUAllowed: 1850 * ms},
	} {
		at := time.Duration(i) * time.Second
		now := reading{Stats: stats, began: time.Time{}.Add(at)}
		in := record.Interval{From: at - time.Second, Length: time.Second, Gauges: map[record.Metric]float64{}}
		src.addCPU(&in, now)
		src.last, intervals = now, append(intervals, in)
	}
	for _, c := range []struct {
		first, end int
		want       float64 // 0 is unknown
	}{{1, 2, 0.1}, {2, 3, 0.6}, {3, 4, 1}, {1, 4, 540.0 / 1650}, {4, 6, 0}} {
		got, ok := record.NewWindow(intervals[c.first:c.end]).Value(record.DBCPU)
		if math.Abs(got-c.want) > 1e-9 || ok != (c.want > 0) {
			t.Errorf("%+v: got %v, %t", c, got, ok)
		}
	}
}
