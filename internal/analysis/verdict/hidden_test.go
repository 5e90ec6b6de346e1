package verdict

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestAStreamCannotHideUnderTheUsersFloor(t *testing.T) {
	failing := func(n int64) func(drill) {
		return func(d drill) { d.addMinorStream(func(time.Duration) int64 { return n }) }
	}
	const ceiling = "metric: p99, below: 15ms"
	judgeAll(t, sec, []verdictCase{
		{
			"a strict floor", expect(ceiling, "metric: availability, above: 99.8%"), failing(2),
			Fail, "at least 99% for checkout",
		},
		{
			"the usual one", expect(ceiling, "metric: availability, above: 99%"), failing(2),
			Fail, "at least 97% for checkout",
		},
		{"a limit on failures", expect("metric: failed, below: 5%"), failing(1), Fail, "at least 85% for checkout"},
		{"a lax one", expect(ceiling, "metric: availability, above: 90%"), failing(1), Pass, ""},
		{"its own", expect(ceiling, "metric: availability, above: 50%, traffic: [checkout]"), failing(2), Pass, ""},
	})
}

func TestANumberOfFailuresAllowsAsMuchAsAShare(t *testing.T) {
	lose := func(outcome record.Metric) func(drill) {
		return func(d drill) { d.spoil(0, 60*sec, outcome, 0.03) }
	}
	deadStream := func(d drill) { d.addMinorStream(func(time.Duration) int64 { return 5 }) }
	judgeAll(t, sec, []verdictCase{
		{"a rate", expect("metric: failed, below: 100"), lose(record.Failed), Pass, ""},
		{"a total", expect("metric: failed, below: 6000, total: true"), lose(record.Failed), Pass, ""},
		{
			"a total in each window", expect("metric: failed, below: 100, total: true, each: 1s"), lose(record.Failed),
			Pass, "",
		},
		{"but no timeouts", expect("metric: failed, below: 100"), lose(record.TimedOut), Fail, "timeouts"},
		{"and no dead stream", expect("metric: failed, below: 100"), deadStream, Fail, "for checkout"},
	})
}

func TestAStrayFailureDoesNotFailAShortWindow(t *testing.T) {
	failing := func(until time.Duration, n int64) func(drill) {
		return func(d drill) {
			d.addMinorStream(func(at time.Duration) int64 {
				if at < until {
					return n
				}
				return 0
			})
		}
	}
	limit := expect("metric: timed_out, below: 1, total: true, each: 1s, traffic: [checkout]")
	judgeAll(t, sec, []verdictCase{
		{"one", limit, failing(sec, 1), Pass, "99.67%"},
		{"three at once", limit, failing(sec, 3), Fail, "40% in 0–1 s"},
		{"one in every window", limit, failing(60*sec, 1), Fail, "80% in 0–60 s"},
	})
}

func TestADeadServiceFailsWhereNothingIsExpected(t *testing.T) {
	dead := func(from, until time.Duration, faults ...record.Fault) func(drill) {
		return func(d drill) {
			d.spoil(from, until, record.Failed, 1)
			d.run().Faults = faults
		}
	}
	deadStream := func(mustExist ...string) func(drill) {
		return func(d drill) {
			d.addMinorStream(func(time.Duration) int64 { return 5 })
			d.Variants[0].MustExist = mustExist
		}
	}
	outage := record.Fault{Kind: "redis_down", At: 12 * sec, Until: 50 * sec}
	inCalm := expect("metric: p99, below: 15ms, during: calm")
	ofShoppers := expect("metric: p99, below: 15ms, traffic: [shoppers]")
	judgeAll(t, sec, []verdictCase{
		{
			"in another phase", inCalm, dead(10*sec, 50*sec),
			Fail, "during peak (implied where nothing else is expected): 20%",
		},
		{"at the end", inCalm, dead(57*sec, 60*sec), Fail, "0% in 58–60 s"},
		{"for a moment", inCalm, dead(20*sec, 22*sec), Pass, ""},
		{"under a fault", inCalm, dead(12*sec, 55*sec, outage), Pass, ""},
		{"and never back", inCalm, dead(12*sec, 60*sec, outage), Fail, "9.1% in 10–60 s, leaving out"},
		{
			"before the fault that is judged", expect("metric: recovery, below: 5s, fault: redis_down"),
			dead(0, 50*sec, outage), Fail, "during calm",
		},
		{
			"after harm that was asked for", expect("metric: db_demand, above: 50, during: calm"), dead(10*sec, 60*sec),
			Pass, "",
		},
		{"another route", ofShoppers, deadStream("shoppers", "checkout"), Fail, "for checkout"},
		{"a scraper that is turned away", ofShoppers, deadStream("shoppers"), Pass, ""},
	})
}

func TestASpellOf404sIsNotAveragedAway(t *testing.T) {
	spell := func(offered, missing int64, faults ...record.Fault) func(drill) {
		return func(d drill) {
			d.Variants[0].MustExist, d.run().Faults = []string{"shoppers"}, faults
			d.each(20*sec, 23*sec, func(in *record.Interval) {
				in.Streams[0].Counts = map[record.Metric]int64{
					record.Offered: offered, record.NotFound: missing, record.OK: offered - missing,
				}
			})
		}
	}
	outage := record.Fault{Kind: "redis_down", At: 20 * sec, Until: 23 * sec}
	floor := expect("metric: availability, above: 99%")
	judgeAll(t, sec, []verdictCase{
		{"with no fault", floor, spell(1000, 1000), Invalid, "in 20–21 s were 404"},
		{
			"a few requests in a fault", expect("metric: lost, below: 1, fault: redis_down"), spell(5, 5, outage),
			Invalid, "in 20–23 s",
		},
		{"dead links by chance", floor, spell(10, 8), Pass, ""},
	})
}

func TestAMeanCannotBeMetByTimingOut(t *testing.T) {
	judgeAll(t, sec, []verdictCase{
		{
			"a fifth time out", expect("metric: mean, below: 500ms", "metric: timed_out, below: 25%"),
			func(d drill) { d.spoil(0, 60*sec, record.TimedOut, 0.2) }, Fail, "(timed out)",
		},
	})
}

func TestHarmFromOurOwnCapIsNotTheServices(t *testing.T) {
	waited := func(waits int64) func(drill) {
		return func(d drill) {
			d.Environment.Service = "http://shop"
			d.spoil(0, 60*sec, record.TimedOut, 0.3)
			d.each(0, 60*sec, func(in *record.Interval) { in.Streams[0].Counts[record.PoolWaits] = waits })
		}
	}
	slow, lossy := expect("metric: p99, above: 500ms"), expect("metric: availability, below: 90%")
	judgeAll(t, sec, []verdictCase{
		{"slowness", slow, waited(600), Invalid, "own cap"},
		{"losses", lossy, waited(600), Invalid, "own cap"},
		{"slowness beyond the waits", slow, waited(100), Pass, "as expected"},
		{"losses beyond the waits", lossy, waited(100), Pass, "as expected"},
	})
}

func TestAHerdThatOurCapHeldBackMeetsNoCeiling(t *testing.T) {
	herd := func(queries, waits int64) func(drill) {
		return func(d drill) {
			d.Environment.Service = "http://shop"
			d.each(0, 60*sec, func(in *record.Interval) { in.Counts = map[record.Metric]int64{record.DBDemand: 0} })
			d.each(20*sec, 21*sec, func(in *record.Interval) {
				in.Counts[record.DBDemand], in.Streams[0].Counts[record.PoolWaits] = queries, waits
			})
		}
	}
	total, each := expect("metric: db_demand, below: 100, total: true"), expect("metric: db_demand, below: 100, each: 1s")
	judgeAll(t, sec, []verdictCase{
		{"in total", total, herd(16, 400), Invalid, "own cap"},
		{"in one second", each, herd(16, 400), Invalid, "own cap"},
		{"too few waited to matter", total, herd(16, 50), Pass, "passed"},
		{"all waited for one query", total, herd(1, 400), Pass, "passed"},
	})
}
