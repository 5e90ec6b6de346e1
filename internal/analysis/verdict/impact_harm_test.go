package verdict

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// delayAnswers makes a share of the answers take so long, and the rest 1 ms.
func delayAnswers(d drill, from, until, latency time.Duration, share float64) {
	n := int64(d.Interval / ms)
	delayed := int64(share * float64(n))
	h := record.HistogramOf(map[time.Duration]int64{ms: n - delayed, latency: delayed})
	d.each(from, until, func(in *record.Interval) {
		in.Streams[0].Latency, in.Streams[1].Latency = h, h
	})
}

func TestWhatCountsAsAFaultsHarm(t *testing.T) {
	slowAfter := func(from, until, latency time.Duration, share float64) func(drill) {
		return func(d drill) {
			d.fault(20*sec, 22*sec)
			delayAnswers(d, from, until, latency, share)
		}
	}
	for _, c := range []struct {
		name           string
		change         func(drill)
		recovery, lost string // of the first fault
	}{
		{"slow for good", slowAfter(20*sec, 60*sec, 800*ms, 1), "did not recover in 38 s: still slow", "0"},
		{"ten times slower", slowAfter(20*sec, 25*sec, 10*ms, 1), "within 3 s", "0"},
		{"a slow tail", slowAfter(20*sec, 30*sec, 200*ms, 0.05), "within 8 s", "0"},
		{"slow only while it lasts", slowAfter(20*sec, 22*sec, 200*ms, 1), "at once", "0"},
		{"briefly slow as it ends", slowAfter(20*sec, 22500*ms, 200*ms, 1), "within 500 ms", "0"},
		{"slow much later", slowAfter(40*sec, 43*sec, 200*ms, 1), "within 21 s", "0"},
		{"jitter", slowAfter(20*sec, 60*sec, 4*ms, 1), "unharmed", "0"},
		{"a hiccup", slowAfter(30*sec, 30750*ms, 400*ms, 1), "unharmed", "0"},
		{"a hiccup as the run ends", slowAfter(59500*ms, 60*sec, 400*ms, 1), "unharmed", "0"},
		{"a hiccup is not the normal", func(d drill) {
			slowAfter(20*sec, 25*sec, 100*ms, 1)(d)
			delayAnswers(d, 18*sec, 18500*ms, 400*ms, 1)
		}, "within 3 s", "0"},
		{"always slow", slowAfter(0, 60*sec, 800*ms, 1), "unharmed", "0"},
		{"a late generator", func(d drill) {
			slowAfter(30*sec, 35*sec, 80*ms, 1)(d)
			d.each(30*sec, 35*sec, func(in *record.Interval) {
				in.Streams[0].Lag, in.Streams[1].Lag = in.Streams[0].Latency, in.Streams[1].Latency
			})
		}, "unharmed", "0"},
		{"slow, with nothing to compare", func(d drill) {
			d.fault(0, 2*sec)
			delayAnswers(d, 0, 60*sec, 800*ms, 1)
		}, "normal latency unknown", "0"},
		{"quick, with nothing to compare", func(d drill) { d.fault(0, 2*sec) }, "unharmed", "0"},
		{"already queued", func(d drill) {
			d.Timeout = 5 * sec
			d.fault(20*sec, 21*sec)
			delayAnswers(d, 0, 60*sec, 2*sec, 1)
			d.spoil(18*sec, 19*sec, record.Failed, 1)
		}, "at once", "2,000"},
		{"failed before it, and not queued", func(d drill) {
			d.Timeout = 5 * sec
			d.fault(20*sec, 21*sec)
			d.spoil(19*sec, 20*sec, record.Failed, 1)
		}, "unharmed", "0"},
		{"late, just before the next fault", func(d drill) {
			d.fault(10*sec, 10*sec)
			d.spoil(19*sec, 20*sec, record.Failed, 1)
			d.fault(20*sec, 21*sec)
		}, "within 10 s", "2,000"},
		{"a stray loss is counted, but is no relapse", func(d drill) {
			outage(22 * sec)(d)
			d.spoil(40*sec, 40250*ms, record.Failed, 0.004)
		}, "at once", "4,002"},
		{"the record broke off", func(d drill) {
			d.fault(20*sec, 30*sec)
			d.run().Faults[0].InForce = true
			d.stop(30*sec, record.Lost)
		}, "fault not lifted", "at least 0"},
		{"unfinished requests are not lost", func(d drill) {
			d.fault(20*sec, 22*sec)
			d.spoil(59*sec, 60*sec, record.Unfinished, 1)
		}, "unharmed", "0"},
	} {
		d := newDrill(250 * ms)
		c.change(d)
		got := impacts(&d.Header, d.run(), nil)[0]
		if got.Service.String() != c.recovery || got.LostText() != c.lost {
			t.Errorf("%s: %v, lost %s; want %s, lost %s", c.name, got.Service, got.LostText(), c.recovery, c.lost)
		}
	}
}

func TestSlowAnswersMissRecoveryButLoseNothing(t *testing.T) {
	d := newDrill(250 * ms)
	d.fault(20*sec, 22*sec)
	delayAnswers(d, 20*sec, 60*sec, 800*ms, 1)
	impact := impacts(&d.Header, d.run(), nil)[0]
	for metric, want := range map[record.Metric]Status{record.Recovery: Missed, record.LostRequests: Met} {
		var c Check
		c.Expectation.Bound = record.Bound{Metric: metric, Below: &record.Limit{Value: 1}}
		if got := judgeFault(c, impact); got.Status != want {
			t.Errorf("%s: %s (%s), want %s", metric, got.Status, got.Found, want)
		}
	}
}

// Watching until the next fault gives chance many intervals to act in.
func TestSteadyRandomLossesAreNoRelapse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []float64{0.0005, 0.005, 0.05} {
		for trial := range 20 {
			line := timeline{timeout: sec, quietGap: 5 * sec}
			for from := time.Duration(0); from < 120*sec; from += sec {
				s := sample{from: from, until: from + sec, tried: 1000}
				for range s.tried {
					if random.Float64() < rate {
						s.lost++
					}
				}
				line.samples = append(line.samples, s)
			}
			r := line.outcomes([]record.Fault{{At: 10 * sec, Until: 11 * sec}})[0].overall
			if r.State != Recovered || r.Most > 15*sec {
				t.Errorf("losing %g, trial %d: %v", rate, trial, r)
			}
		}
	}
}
