package compare

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A build is how a simulated service behaves, as multiples of the usual.
type build struct {
	demand, p99, faultP99 float64
	noise                 float64
	pauses                bool // in a fifth of the seconds, at random
}

var usual = build{demand: 1, p99: 1, faultP99: 1, noise: 1}

func (b build) with(change func(*build)) build { change(&b); return b }

// A simulator makes ten-second runs with a fault at 6 s. At noise 1, latency
// varies 12% between runs and 20% between seconds, one second in twenty has a
// stall of the machine, of 10 to 100 ms, and demand varies 2% beyond what the seed explains.
type simulator struct {
	random     *rand.Rand
	histograms map[[2]int]record.Histogram
}

func newSimulator() *simulator {
	return &simulator{rand.New(rand.NewPCG(4, 2)), map[[2]int]record.Histogram{}}
}

// latency reuses histograms, to the nearest 5%, since they are slow to make.
func (s *simulator) latency(p50, p99 float64) record.Histogram {
	key := [2]int{int(math.Round(20 * math.Log(p50))), int(math.Round(20 * math.Log(p99)))}
	if _, ok := s.histograms[key]; !ok {
		at := func(step int) time.Duration { return time.Duration(1e6 * math.Exp(float64(step)/20)) }
		s.histograms[key] = record.HistogramOf(map[time.Duration]int64{at(key[0]): 900, at(key[1]) + 1: 100})
	}
	return s.histograms[key]
}

func (s *simulator) record(b build, repeats int) *record.Record {
	rec := &record.Record{Header: record.Header{
		Scenario: "sale", Repeats: repeats, Timeout: time.Second, MaxLag: time.Second, Shard: record.Shard{Count: 1},
		Settings:    map[string]string{"traffic.shoppers.rate": "1000"},
		Environment: record.Environment{Redis: "local", DB: "local", Link: "direct", Scale: 1, Service: "reference"},
		Duration:    10 * time.Second, Interval: time.Second, Streams: []string{"shoppers"},
		Variants: []record.Variant{{Name: "after"}},
	}}
	vary := func(by float64) float64 { return math.Exp(b.noise * by * s.random.NormFloat64()) }
	for repeat := range repeats {
		run := record.Run{
			Start: record.Start{Variant: "after", Repeat: repeat, Seed: uint64(repeat + 1)},
			Faults: []record.Fault{{
				Kind: "redis_down", Planned: 6 * time.Second, At: 6 * time.Second,
				Until: 7001 * time.Millisecond,
			}},
			End: record.End{Ending: record.Finished},
		}
		speed, demand := vary(0.12), b.demand*vary(0.02)*float64(200+50*repeat)
		for second := range 10 {
			p99 := 2 * b.p99 * speed * vary(0.2)
			if second == 6 {
				p99 *= 10 * b.faultP99
			}
			lag := 0.05
			if s.random.Float64() < 0.05*b.noise {
				lag = math.Pow(10, 1+s.random.Float64())
				p99 = max(p99, lag)
			}
			if b.pauses && (second+repeat)%5 == 0 {
				p99 = 300
			}
			run.Intervals = append(run.Intervals, record.Interval{
				From: time.Duration(second) * time.Second, Length: time.Second,
				Streams: []record.Stream{{
					Counts:  map[record.Metric]int64{record.Offered: 1000, record.OK: 1000},
					Latency: s.latency(0.3*math.Sqrt(speed), p99), Lag: s.latency(0.01, lag),
				}},
				Counts: map[record.Metric]int64{record.DBDemand: int64(demand), record.RedisHits: 990, record.RedisMisses: 10},
			})
		}
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

func TestErrorRatesWithFiveRepeats(t *testing.T) {
	t.Parallel()
	const trials = 60
	noisier := usual.with(func(b *build) { b.noise = 3 })
	for _, c := range []struct {
		name        string
		base, next  build
		verdict     Verdict
		least, most int // in 100
	}{
		{"identical", usual, usual, Regression, 0, 5},
		{"identical, and said to be", usual, usual, Pass, 80, 100},
		{"demand up 20%", usual, usual.with(func(b *build) { b.demand = 1.2 }), Regression, 95, 100},
		{"p99 doubled", usual, usual.with(func(b *build) { b.p99 = 2 }), Regression, 95, 100},
		{"p99 tripled in the fault alone", usual, usual.with(func(b *build) { b.faultP99 = 3 }), Pass, 0, 0},
		{"and said to be", usual, usual.with(func(b *build) { b.faultP99 = 3 }), Regression, 80, 100},
		{"pauses in every run", usual, usual.with(func(b *build) { b.pauses = true }), Regression, 80, 100},
		{"identical, thrice the noise", noisier, noisier, Regression, 0, 5},
		{"p99 doubled, thrice the noise", noisier, noisier.with(func(b *build) { b.p99 = 2 }), Pass, 0, 5},
	} {
		s, verdicts := newSimulator(), map[Verdict]int{}
		for range trials {
			verdicts[compared(t, s.record(c.base, 5), s.record(c.next, 5)).Verdict]++
		}
		t.Logf("%s: %v", c.name, verdicts)
		if n := 100 * verdicts[c.verdict]; n < c.least*trials || n > c.most*trials {
			t.Errorf("%s: want %s in %d to %d%% of trials", c.name, c.verdict, c.least, c.most)
		}
	}
}
