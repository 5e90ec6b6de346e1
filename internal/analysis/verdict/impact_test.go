package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func (d drill) fault(at, until time.Duration) {
	d.run().Faults = append(d.run().Faults, record.Fault{Kind: "redis_down", At: at, Until: until})
}

// outage is a fault from 20 s to 22 s that fails everything until a time.
func outage(until time.Duration) func(drill) {
	return func(d drill) {
		d.fault(20*sec, 22*sec)
		d.spoil(20*sec, until, record.Failed, 1)
	}
}

func TestImpact(t *testing.T) {
	for _, c := range []struct {
		name           string
		change         func(drill)
		recovery, lost string // of the last fault
	}{
		{"harmless", outage(0), "unharmed", "0"},
		{"back at once", outage(22 * sec), "at once", "4,000"},
		{"rounded up", outage(23100 * ms), "within 1.25 s", "6,500"},
		{"never back", outage(60 * sec), "did not recover in 38 s", "at least 80,000"},
		{"a lucky second", func(d drill) {
			outage(23 * sec)(d)
			d.spoil(24*sec, 26*sec, record.Failed, 1)
		}, "within 4 s", "10,000"},
		{"a lucky last interval", outage(59750 * ms), "too soon to tell", "at least 79,500"},
		{"harm that takes time to show", func(d drill) {
			d.fault(20*sec, 20*sec)
			d.spoil(23*sec, 60*sec, record.TimedOut, 1)
		}, "did not recover in 40 s", "at least 74,000"},
		{"harm that comes late", func(d drill) {
			outage(22 * sec)(d)
			d.spoil(40*sec, 41*sec, record.Failed, 1)
		}, "within 19 s", "6,000"},
		{"lifted as the run ends", func(d drill) {
			d.fault(58*sec, 59900*ms)
			d.spoil(58*sec, 60*sec, record.Failed, 1)
		}, "too soon to tell", "at least 4,000"},
		{"back to a lower normal", func(d drill) {
			d.spoil(0, 60*sec, record.Failed, 0.2)
			d.fault(20*sec, 22*sec)
			d.spoil(20*sec, 23*sec, record.Failed, 0.4)
		}, "within 1 s", "3,600"},
		{"being down is not normal", func(d drill) {
			d.spoil(5*sec, 60*sec, record.Failed, 0.8)
			d.fault(20*sec, 22*sec)
		}, "did not recover in 38 s", "at least 64,000"},
		{"nor is an earlier fault's harm", func(d drill) {
			d.fault(10*sec, 10*sec)
			d.spoil(10*sec, 60*sec, record.Failed, 0.2)
			d.fault(20*sec, 22*sec)
		}, "did not recover in 38 s", "at least 16,000"},
		{"requests in flight", func(d drill) {
			outage(22 * sec)(d)
			d.spoil(19750*ms, 20*sec, record.Failed, 0.004)
		}, "at once", "4,002"},
		{"no traffic afterwards", func(d drill) {
			outage(22 * sec)(d)
			d.silence(22*sec, 60*sec)
		}, "too soon to tell", "at least 4,000"},
	} {
		d := newDrill(250 * ms)
		c.change(d)
		impacts := Judge(d.Record).Runs[0].Impacts
		if got := impacts[len(impacts)-1]; got.Service.String() != c.recovery || got.LostText() != c.lost {
			t.Errorf("%s: %v, lost %s; want %s, lost %s", c.name, got.Service, got.LostText(), c.recovery, c.lost)
		}
	}
}

func TestEachFaultHasItsOwnHarm(t *testing.T) {
	d := newDrill(250 * ms)
	d.fault(17*sec, 17*sec)
	outage(23 * sec)(d)
	d.spoil(19750*ms, 20*sec, record.Failed, 0.004) // in flight as the outage began
	d.fault(22500*ms, 22500*ms)
	got := Judge(d.Record).Runs[0].Impacts
	if got[0].Lost != 0 || got[0].Overlaps || got[1].Lost != 6002 || !got[1].Overlaps || got[1].Service.AlreadyFailing ||
		got[2].Lost != 1000 || !got[2].Service.AlreadyFailing {
		t.Errorf("got %+v", got)
	}
}

func TestFaultExpectations(t *testing.T) {
	about := func(text string) []string { return expect("fault: redis_down, metric: " + text) }
	redis := func(d drill) { d.fault(20*sec, 22001*ms); d.count(20*sec, 22100*ms, record.RedisErrors, 9) }
	judgeAll(t, 250*ms, []verdictCase{
		{"recovered", about("recovery, below: 2s"), outage(23 * sec), Pass, "within 1 s"},
		{"too slowly", about("recovery, below: 2s"), outage(25 * sec), Fail, "within 3 s (fault at 20–22 s)"},
		{"never, below", about("recovery, below: 1h"), outage(60 * sec), Fail, "did not recover"},
		{"never, above", about("recovery, above: 10s"), outage(60 * sec), Pass, "collapsed, as expected"},
		{"not watched that long", about("recovery, above: 50s"), outage(60 * sec), Invalid, "then the run ended"},
		{"above goes by the least", about("recovery, above: 900ms"), outage(23 * sec), Fail, "between 750 ms and 1 s"},
		{"too soon", about("recovery, below: 2s"), func(d drill) {
			d.fault(59*sec, 60*sec)
			d.spoil(59*sec, 60*sec, record.Failed, 1)
		}, Invalid, "too soon"},
		{"lost", about("lost, below: 4000"), outage(22 * sec), Fail, "4,000"},
		{"lost by one stream", about("lost, below: 4000, traffic: [shoppers]"), outage(22 * sec), Pass, "2,000"},
		{"still losing", about("lost, below: 1M"), outage(60 * sec), Fail, "at least 80,000"},
		{"Redis back", about("redis_recovery, below: 250ms"), redis, Pass, "within 249 ms"},
		{"finer than an interval", about("redis_recovery, below: 200ms"), redis, Fail, "a shorter interval"},
		{"Redis not measured", about("redis_recovery, below: 1s"), func(d drill) {
			redis(d)
			d.each(0, 60*sec, func(in *record.Interval) { delete(in.Counts, record.RedisErrors) })
		}, Invalid, "no data"},
		{"the worst of a kind", about("recovery, below: 2s"), func(d drill) {
			d.fault(5*sec, 6*sec)
			outage(25 * sec)(d)
			d.fault(50*sec, 51*sec)
		}, Fail, "fault at 20–22 s"},
		{"no such fault", about("recovery, below: 2s"), nil, Invalid, "no such fault"},
	})
}

func TestAbortMonitor(t *testing.T) {
	const rule = "{metric: availability, below: 80%, for: 10s}"
	for name, c := range map[string]struct {
		rule   string
		change func(drill)
		want   string
	}{
		"healthy":   {rule, func(drill) {}, ""},
		"too short": {rule, func(d drill) { outage(29 * sec)(d); d.spoil(31*sec, 40*sec, record.Failed, 1) }, ""},
		"down":      {rule, outage(60 * sec), "aborted at 30 s: availability below 80% for 10 s (last 0%)"},
		"a flicker": {rule, func(d drill) {
			outage(25 * sec)(d)
			d.spoil(25050*ms, 60*sec, record.Failed, 1)
		}, "aborted at 30 s"},
		"idle":       {rule, func(d drill) { d.silence(0, 60*sec) }, ""},
		"at once":    {"{metric: failed, above: 0, traffic: [scraper]}", outage(21 * sec), "aborted at 20.05 s"},
		"no latency": {"{metric: p99, above: 500ms, for: 2s}", outage(60 * sec), "every request failed"},
	} {
		d, reason := newDrill(50*ms), ""
		c.change(d)
		watch := NewAbortMonitor([]Abort{settings.Must[Abort](c.rule)}, d.Streams)
		for _, in := range d.run().Intervals {
			if why, stop := watch.Add(in); stop {
				reason = why
				break
			}
		}
		if !strings.Contains(reason, c.want) || c.want == "" && reason != "" {
			t.Errorf("%s: got %q, want %q", name, reason, c.want)
		}
	}
}

func TestAHarmlessFaultIsNotChargedWithTheNext(t *testing.T) {
	d := newDrill(250 * ms)
	d.fault(17*sec, 19100*ms)
	outage(23 * sec)(d)
	got := Judge(d.Record).Runs[0].Impacts
	if got[0].Lost != 0 || got[0].Service.String() != "unharmed" || got[1].Lost != 6000 {
		t.Errorf("got %+v", got)
	}
}
