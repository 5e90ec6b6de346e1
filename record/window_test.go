package record

import (
	"math"
	"testing"
	"time"
)

func TestWindowValues(t *testing.T) {
	slow := answered(map[time.Duration]int64{10 * ms: 9950, 200 * ms: 49, 2 * time.Second: 1})
	refused := Stream{Counts: map[Metric]int64{Offered: 10_000, Failed: 10_000}}
	intervals := []Interval{
		{
			Length: 500 * ms, Streams: []Stream{slow, {}},
			Counts: map[Metric]int64{
				DBDemand: 100, DBShed: 50, RedisHits: 60, RedisMisses: 30, RedisErrors: 10,
				RedisCommands: 400,
			},
			Gauges: map[Metric]float64{HarnessCPU: 2, QueueLength: 9},
		},
		{
			From: 500 * ms, Length: 1500 * ms, Streams: []Stream{{}, refused},
			Counts: map[Metric]int64{DBDemand: 300, DBShed: 0}, Gauges: map[Metric]float64{HarnessCPU: 1, QueueLength: 1},
		},
	}
	none := math.NaN()
	all := map[Metric]float64{
		Offered: 10_000, Wrong: 0, Availability: 0.5, "p99": 0.01, "p99.9": 0.2, Max: 2, StaleMax: 0, DBDemand: 200,
		DBWanted:      225,
		RedisHitRatio: 0.6, HarnessCPU: 1.25, QueueLength: 9, RedisCommands: 800, // over the time it was measured
		LocalHitRatio: none, DBQueries: none, RedisCPU: none, Recovery: none,
	}
	for name, c := range map[string]struct {
		window *Window
		want   map[Metric]float64
	}{
		"all":        {NewWindow(intervals), all},
		"joined":     {Join(NewWindow(intervals[:1]), NewWindow(intervals[1:])), all},
		"beside":     {Beside(NewWindow(intervals, 0), NewWindow(intervals, 1)), all},
		"one stream": {NewWindow(intervals, 1), map[Metric]float64{Failed: 5000, Availability: 0, "p50": none, Mean: none}},
		"empty":      {NewWindow(nil), map[Metric]float64{Offered: none, Availability: none, Max: none, DBDemand: none}},
	} {
		for m, want := range c.want {
			got, ok := c.window.Value(m)
			if ok == math.IsNaN(want) || math.Abs(got-want) > want/1000 {
				t.Errorf("%s: %s is %v, %v; want %v", name, m, got, ok, want)
			}
		}
	}
}

func TestAGapCountsInTheWindowsThatHoldAllOfIt(t *testing.T) {
	intervals := []Interval{
		{Length: time.Second, Counts: map[Metric]int64{DBDemand: 10, DBQueries: 10}},
		{From: time.Second, Length: time.Second},
		{From: 2 * time.Second, Length: time.Second, Gaps: map[Metric]Gap{
			DBDemand: {From: time.Second, Growth: 50}, DBQueries: {From: time.Second, Growth: 50, AtLeast: true},
		}},
	}
	for name, c := range map[string]struct {
		intervals []Interval
		metric    Metric
		total     int64
		coverage  float64
	}{
		"all of it":     {intervals, DBDemand, 60, 1},
		"a lower bound": {intervals, DBQueries, 60, 1.0 / 3},
		"its start":     {intervals[:2], DBDemand, 10, 0.5},
		"its end":       {intervals[2:], DBDemand, 0, 0},
		"pooled":        {[]Interval{intervals[0], intervals[2]}, DBDemand, 10, 0.5},
	} {
		w := NewWindow(c.intervals)
		if total, coverage := w.Count(c.metric), w.Coverage(c.metric); total != c.total || coverage != c.coverage {
			t.Errorf("%s: %d over %v of the window, want %d over %v", name, total, coverage, c.total, c.coverage)
		}
	}
}
