package verdict

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

type gauges = map[record.Metric]float64

// States of a machine with two cores.
var (
	idleMachine = gauges{record.MachineCPU: 1.2, record.MachineIdle: 0.8, record.CPUWait: 0.2}
	// fullMachine has other programs on it, so the drill gets half of what it wants.
	fullMachine = gauges{record.MachineCPU: 2, record.MachineIdle: 0, record.CPUWait: 1}
	// nicedMachine is filled by programs that give way at once.
	nicedMachine = gauges{record.MachineCPU: 2, record.MachineIdle: 0, record.CPUWait: 0.01}
	// slowMachine is filled by the drill alone.
	slowMachine      = gauges{record.MachineCPU: 2, record.MachineIdle: 0, record.HarnessCPU: 1.9}
	throttledMachine = gauges{record.MachineCPU: 1, record.MachineIdle: 1, record.CPUWithheld: 0.6}
)

// onMachine makes a change to a drill whose machine is in some state from 20 s to 30 s, and otherwise idle.
func onMachine(state gauges, change func(drill)) func(drill) {
	return func(d drill) {
		d.Environment.Scale, d.SmallerScales = 1, []float64{0.1, 0.2, 0.3, 0.5}
		d.Variants[0].DBConnections, d.Variants[0].DBQueryTime = 10, 10*ms // 1,000 queries/s
		d.each(0, 60*sec, func(in *record.Interval) { maps.Copy(in.Gauges, idleMachine) })
		d.each(20*sec, 30*sec, func(in *record.Interval) { maps.Copy(in.Gauges, state) })
		change(d)
	}
}

func (d drill) answerSlowly(from, until time.Duration) {
	slow := record.HistogramOf(map[time.Duration]int64{300 * ms: int64(d.Interval / ms)})
	d.each(from, until, func(in *record.Interval) { in.Streams[0].Latency = slow })
}

func TestStarvedMachine(t *testing.T) {
	const blamed = "this machine was too slow or busy to judge the service"
	fast, served := []string{"metric: p99, below: 15ms"}, []string{"metric: ok, above: 99%, traffic: [shoppers]"}
	slowed := []string{"metric: p99, above: 200ms, during: peak"}
	slow := func(d drill) { d.answerSlowly(20*sec, 30*sec) }
	timeOut := func(d drill) { d.spoil(20*sec, 30*sec, record.TimedOut, 0.5) }
	slowAnd := func(change func(drill)) func(drill) {
		return onMachine(fullMachine, func(d drill) {
			slow(d)
			change(d)
		})
	}
	outage := func(d drill) { d.run().Faults = []record.Fault{{Kind: "redis_down", At: 20 * sec, Until: 30 * sec}} }
	stampede := func(d drill) { d.count(20*sec, 30*sec, record.DBDemand, 500) }
	lookupsFail := func(d drill) {
		d.count(20*sec, 30*sec, record.RedisErrors, 490)
		stampede(d)
	}
	// scraped has a limiter shed most reads of the database, and finds nothing with some of the rest.
	spared := []string{"metric: db_wanted, below: 100, each: 1s"}
	scraped := func(notFound int64, mitigations ...string) func(drill) {
		return onMachine(fullMachine, func(d drill) {
			timeOut(d)
			d.Variants[0].Mitigations = mitigations
			d.count(0, 60*sec, record.DBDemand, 5)
			d.count(20*sec, 30*sec, record.DBQueries, 5)
			d.count(20*sec, 30*sec, record.DBNotFound, notFound)
			d.count(20*sec, 30*sec, record.DBShed, 45)
		})
	}
	judgeAll(t, 100*ms, []verdictCase{
		{
			"busy", fast, onMachine(fullMachine, slow), Invalid,
			blamed + ": for 10 s of 0–60 s, 0.00 cores of 2 were idle, and the drill got 1.00 and waited for 1.00 more; " +
				"free the machine, or try --scale 0.2",
		},
		{"slow", fast, onMachine(slowMachine, slow), Invalid, "try --scale 0.3"},
		{"throttled", fast, onMachine(throttledMachine, slow), Invalid, "withheld 0.60"},
		{"no smaller scale", fast, slowAnd(func(d drill) { d.SmallerScales = nil }), Invalid, "accepts no smaller scale"},
		{"timeouts", served, onMachine(fullMachine, timeOut), Invalid, blamed},
		{"failed lookups", []string{"metric: redis_hit_ratio, above: 99%"}, slowAnd(lookupsFail), Invalid, blamed},
		{"their queries", []string{"metric: db_demand, below: 2000, each: 1s"}, slowAnd(lookupsFail), Invalid, blamed},
		{"too little demand", []string{"metric: db_demand, above: 200"}, onMachine(fullMachine, timeOut), Invalid, blamed},
		{"keys left unfilled", spared, scraped(0, "db_limit"), Invalid, blamed},
		{"absent keys left unfilled", spared, scraped(5, "db_limit", "null_cache"), Invalid, blamed},
		{"readings missed", fast, slowAnd(func(d drill) {
			d.each(20*sec, 29*sec, func(in *record.Interval) { clear(in.Gauges) })
		}), Invalid, blamed},
		{"Redis too starved to be read", fast, onMachine(nicedMachine, func(d drill) {
			d.answerSlowly(21*sec, 30*sec)
			d.each(0, 20*sec, func(in *record.Interval) { in.Gauges[record.RedisCPU] = 0.1 })
		}), Invalid, blamed},
		{"harm that only the machine did", slowed, onMachine(fullMachine, slow), Invalid, blamed},

		{"all met", fast, onMachine(fullMachine, func(drill) {}), Pass, "passed"},
		{"harm of a stampede", slowed, slowAnd(stampede), Pass, "slowed, as expected"},
		{"harm of a fault", slowed, slowAnd(outage), Pass, "slowed, as expected"},

		{"idle", fast, onMachine(idleMachine, slow), Fail, "300 ms"},
		{"no gauges", fast, slow, Fail, "300 ms"},
		{"waits too short to explain it", fast, onMachine(nicedMachine, slow), Fail, "300 ms"},
		{"slow when idle too", fast, slowAnd(func(d drill) { d.answerSlowly(40*sec, 50*sec) }), Fail, "300 ms"},
		{"within max_lag", fast, slowAnd(func(d drill) { d.MaxLag = sec }), Fail, "300 ms"},
		{"a user's service", fast, slowAnd(func(d drill) { d.Environment.Service = "http://shop" }), Fail, "300 ms"},
		{"a collapse that fills the machine", fast, slowAnd(stampede), Fail, "300 ms"},
		{"absent keys that nothing turns away", spared, scraped(5, "db_limit"), Fail, "expected db_wanted"},
		{"wrong answers", fast, slowAnd(func(d drill) { d.spoil(21*sec, 22*sec, record.Wrong, 0.1) }), Fail, "no wrong"},
		{"errors in an outage", served, slowAnd(func(d drill) {
			outage(d)
			d.spoil(20*sec, 30*sec, record.Failed, 0.5)
		}), Fail, "expected ok"},
		{"misses", []string{"metric: redis_hit_ratio, above: 99%"}, slowAnd(func(d drill) {
			d.count(20*sec, 30*sec, record.RedisMisses, 50)
		}), Fail, "expected redis_hit_ratio"},
	})
}

func TestStarvedRunIsNotMadeAgain(t *testing.T) {
	d := newDrill(sec, "metric: p99, below: 15ms")
	onMachine(fullMachine, func(d drill) { d.answerSlowly(20*sec, 30*sec) })(d)
	r := Judge(d.Record).Runs[0]
	if !r.Starved || !r.Overloaded || r.Redo || !r.Checks[0].Invalidates || !strings.Contains(r.Reasons[0], "--scale") {
		t.Errorf("got %+v", r)
	}
}

func TestStarvedRunsOfferOneScale(t *testing.T) {
	var rec *record.Record
	var runs []record.Run
	for _, state := range []gauges{slowMachine, fullMachine} {
		d := newDrill(sec, "metric: p99, below: 15ms")
		onMachine(state, func(d drill) { d.answerSlowly(20*sec, 30*sec) })(d)
		rec, runs = d.Record, append(runs, *d.run())
	}
	rec.Repeats, rec.Runs = len(runs), runs
	for _, r := range Judge(rec).Runs {
		if !strings.HasSuffix(r.Reasons[0], "try --scale 0.2") {
			t.Error(r.Reasons)
		}
	}
}
