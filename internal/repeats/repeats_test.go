package repeats

import (
	"testing"
	"time"
)

func TestRepeats(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name              string
		times             []time.Duration // of one read
		distinct, hottest int64
	}{
		{"a herd", []time.Duration{0, ms, 2 * ms}, 1, 3},
		{"once a window", []time.Duration{0, 100 * ms, 200 * ms}, 1, 0},
		{"across a second's end", []time.Duration{900 * ms, 1800 * ms}, 1, 0},
		{"over a second apart", []time.Duration{100 * ms, 1200 * ms, 5000 * ms}, 3, 0},
	} {
		counter := NewCounter(1)
		var distinct, hottest int64
		for _, at := range c.times {
			d, h := counter.Observe(7, at)
			distinct, hottest = distinct+d, hottest+h
		}
		if distinct != c.distinct || hottest != c.hottest {
			t.Errorf("%s: %d distinct and %d hottest", c.name, distinct, hottest)
		}
	}
}

func TestReadsBeyondTheLimitAreDistinctAndNotKept(t *testing.T) {
	const limit = 10
	counter := NewCounter(limit)
	for identity := range uint64(2 * limit) {
		if distinct, _ := counter.Observe(identity, 0); distinct != 1 {
			t.Fatalf("read %d was taken for a repeat", identity)
		}
	}
	if len(counter.thisSecond) != limit {
		t.Errorf("%d reads are kept", len(counter.thisSecond))
	}
}
