package compare

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestTheStartOfAFaultIsNoTypicalWindow(t *testing.T) {
	recorded := &record.Run{}
	for i := range 6 {
		from, latency := time.Duration(i)*time.Second, time.Millisecond
		if i%2 == 1 {
			latency = 20 * time.Millisecond
			recorded.Faults = append(recorded.Faults, record.Fault{Planned: from, At: from, Until: from})
		}
		stream := record.Stream{Latency: record.HistogramOf(map[time.Duration]int64{latency: windowAnswers})}
		recorded.Intervals = append(recorded.Intervals,
			record.Interval{From: from, Length: time.Second, Streams: []record.Stream{stream}})
	}
	values := run{Run: recorded}.percentileByWindow("", 99)
	if len(values) != 3 || median(values) > 0.002 {
		t.Errorf("got the windows %v, want three of 1 ms", values)
	}
}
