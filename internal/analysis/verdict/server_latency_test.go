package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

// onWire has Redis answer 1,000 commands a second in 2 ms each, as a proxy would count them.
func onWire(d drill) {
	d.Environment.Sources = map[string]string{string(record.RedisErrors): record.WireSource}
	d.count(0, 60*sec, record.RedisReplies, 1000)
	d.count(0, 60*sec, record.RedisWaitTime, 2_000_000)
	d.count(0, 60*sec, record.RedisDownTime, 0)
}

// cutOnWire is what a proxy counts while it refuses connections: no lookup, and errors of an unknown number.
func cutOnWire(from, until time.Duration) func(drill) {
	return func(d drill) {
		onWire(d)
		d.run().Faults = []record.Fault{{Kind: "redis_down", Planned: from, At: from, Until: until}}
		d.each(from, until, func(in *record.Interval) {
			in.Counts[record.RedisHits], in.Counts[record.RedisReplies], in.Counts[record.RedisWaitTime] = 0, 0, 0
			in.Counts[record.RedisDownTime] = in.Length.Microseconds()
			delete(in.Counts, record.RedisErrors)
			in.Gaps = map[record.Metric]record.Gap{record.RedisErrors: {From: in.From, AtLeast: true}}
		})
	}
}

func TestAServersLatencyIsTheMeanOfItsReplies(t *testing.T) {
	slow := func(d drill) {
		onWire(d)
		d.count(20*sec, 26*sec, record.RedisWaitTime, 102_000_000)
	}
	unanswered := func(d drill) {
		onWire(d)
		d.count(20*sec, 21*sec, record.RedisErrors, 5)
	}
	judgeAll(t, sec, []verdictCase{
		{"quick", expect("metric: redis_latency, below: 3ms"), onWire, Pass, "2 ms"},
		{"slow for a while", expect("metric: redis_latency, below: 10ms"), slow, Fail, "12 ms"},
		{"in each window", expect("metric: redis_latency, below: 50ms, each: 1s"), slow, Fail, "102 ms"},
		{"some were never answered", expect("metric: redis_latency, below: 3ms"), unanswered, Invalid, ""},
		{"but not in that phase", expect("metric: redis_latency, below: 3ms, during: calm"), unanswered, Pass, ""},
		{"cut off", expect("metric: redis_latency, below: 3ms"), cutOnWire(20*sec, 25*sec), Invalid, ""},
		{"no proxy", expect("metric: db_latency, below: 3ms"), onWire, Invalid, ""},
	})
}

func TestTheWireCannotCountWhatItRefused(t *testing.T) {
	cut := cutOnWire(20*sec, 25*sec)
	judgeAll(t, sec, []verdictCase{
		{"errors have no ceiling", expect("metric: redis_errors, below: 1"), cut, Invalid, ""},
		{"nor has the ratio a floor", expect("metric: redis_hit_ratio, above: 99%"), cut, Invalid, ""},
		{"but for another phase", expect("metric: redis_hit_ratio, above: 99%, during: calm"), cut, Pass, "100%"},
		{"skipped lookups do not show", expect("metric: redis_recovery, below: 9s, fault: redis_down"), cut, Invalid, ""},
	})
}

// silentDatabase answers 100 queries a second in 2 ms each, but none from one time until another.
func silentDatabase(from, until time.Duration, overdue float64) func(drill) {
	return func(d drill) {
		d.count(0, 60*sec, record.DBReplies, 100)
		d.count(0, 60*sec, record.DBWaitTime, 200_000)
		d.count(0, 60*sec, record.DBErrors, 0)
		d.each(0, 60*sec, func(in *record.Interval) { in.Gauges = map[record.Metric]float64{record.DBOverdue: 0} })
		d.each(from, until, func(in *record.Interval) {
			in.Counts[record.DBReplies], in.Counts[record.DBWaitTime], in.Gauges[record.DBOverdue] = 0, 0, overdue
		})
	}
}

func TestAnAnswerThatNeverCameProvesNoCeiling(t *testing.T) {
	forGood, forAWhile := silentDatabase(50*sec, 60*sec, 3), silentDatabase(50*sec, 55*sec, 3)
	idle := silentDatabase(50*sec, 60*sec, 0)
	judgeAll(t, sec, []verdictCase{
		{"latency", expect("metric: db_latency, below: 3ms"), forGood, Invalid, "got no answer"},
		{"errors", expect("metric: db_errors, below: 1"), forGood, Invalid, "got no answer"},
		{"an earlier phase", expect("metric: db_latency, below: 3ms, during: calm"), forGood, Pass, "2 ms"},
		{"a late answer is no error", expect("metric: db_errors, below: 1, each: 1s"), forAWhile, Pass, ""},
		{"windows of waiting", expect("metric: db_latency, below: 3ms, each: 1s"), forAWhile, Invalid, ""},
		{"windows with no query", expect("metric: db_latency, below: 3ms, each: 1s"), idle, Pass, "2 ms"},
	})
}

func TestASilentDatabaseTripsAnAbortRuleOnItsLatency(t *testing.T) {
	rule := Abort{Bound: record.Bound{Metric: record.DBLatency, Above: &record.Limit{Value: 0.5}}, For: sec}
	for overdue, want := range map[float64]bool{0: false, 3: true} {
		_, stop := NewAbortMonitor([]Abort{rule}, nil).Add(record.Interval{
			Length: sec, Counts: map[record.Metric]int64{record.DBReplies: 0, record.DBWaitTime: 0},
			Gauges: map[record.Metric]float64{record.DBOverdue: overdue},
		})
		if stop != want {
			t.Errorf("with %v connections overdue, stop is %v", overdue, stop)
		}
	}
}

func TestRefusedConnectionsTripAnAbortRuleOnErrors(t *testing.T) {
	// The outage reaches 2 ms into its third second, as a real one does.
	downTimes := []time.Duration{0, sec - 2*time.Millisecond, sec, 2 * time.Millisecond, 0}
	for text, want := range map[string]string{
		"metric: db_errors, above: 5":             "aborted at 2 s",
		"metric: db_errors, above: 5, for: 1.5s":  "the database refused connections",
		"metric: db_errors, above: 5, for: 2.5s":  "",
		"metric: redis_errors, above: 5":          "Redis refused connections",
		"metric: redis_hit_ratio, below: 50%":     "Redis refused connections",
		"metric: redis_hit_ratio, above: 99.999%": "",
	} {
		monitor, got := NewAbortMonitor([]Abort{settings.Must[Abort]("{" + text + "}")}, nil), ""
		for i := 0; i < len(downTimes) && got == ""; i++ {
			got, _ = monitor.Add(refusingInterval(time.Duration(i)*sec, downTimes[i]))
		}
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// refusingInterval is a second in which both proxies refused connections for some time.
func refusingInterval(from, downTime time.Duration) record.Interval {
	in := record.Interval{From: from, Length: sec, Counts: map[record.Metric]int64{
		record.DBDownTime: downTime.Microseconds(), record.RedisDownTime: downTime.Microseconds(),
		record.RedisHits: 0, record.RedisMisses: 0,
	}}
	if downTime == 0 {
		in.Counts[record.DBErrors], in.Counts[record.RedisErrors] = 0, 0
		in.Counts[record.RedisHits], in.Counts[record.RedisMisses] = 90, 10
		return in
	}
	unseen := record.Gap{From: from, AtLeast: true}
	in.Gaps = map[record.Metric]record.Gap{record.DBErrors: unseen, record.RedisErrors: unseen}
	return in
}
