package compare

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// This file simulates, request by request, a service whose p99 is near 1 ms, in
// runs of one second. Its speed and its tail vary from run to run with heavy
// tails, and about one run in four has a stall of 2 ms or, more rarely, far more.

var (
	shopStreams = []string{"products", "prices", "cart"}
	shopRates   = []float64{800, 792, 8}
)

// A shopBuild changes the simulated service.
type shopBuild struct {
	slowdown  float64 // multiplies every latency
	cartDelay float64 // seconds
	herd      bool    // each request that meets an expired key queries the database
}

// heavyTailed draws from Student's t with four degrees of freedom.
func heavyTailed(rng *rand.Rand) float64 {
	return rng.NormFloat64() / math.Sqrt((rng.ExpFloat64()+rng.ExpFloat64())/2)
}

func (b shopBuild) run(rng *rand.Rand) record.Run {
	const interval = 250 * time.Millisecond
	typical := 250e-6 * b.slowdown * math.Exp(0.1*heavyTailed(rng))
	spread := 0.6 + 0.07*heavyTailed(rng)
	var stallFrom, stallUntil float64
	if rng.Float64() < 0.25 {
		stallFrom = rng.Float64()
		stallUntil = stallFrom + 2e-3*math.Pow(rng.Float64(), -1/1.5)
	}
	// Half the stalls hold up the generator too. It makes a run again if that is for long.
	stallsGenerator := rng.IntN(2) == 0
	if stallsGenerator && stallUntil-stallFrom > 20e-3 {
		return b.run(rng)
	}

	run := record.Run{End: record.End{Ending: record.Finished}}
	for from := time.Duration(0); from < time.Second; from += interval {
		in := record.Interval{From: from, Length: interval, Counts: map[record.Metric]int64{record.DBDemand: 0}}
		for stream, rate := range shopRates {
			latency, lag := map[time.Duration]int64{}, map[time.Duration]int64{}
			var offered int64
			for at := from.Seconds() + rng.ExpFloat64()/rate; at < in.Until().Seconds(); at += rng.ExpFloat64() / rate {
				took := typical * math.Exp(spread*rng.NormFloat64())
				var late float64
				if at > stallFrom && at < stallUntil {
					took += stallUntil - at
					if stallsGenerator {
						late = stallUntil - at
					}
				}
				if shopStreams[stream] == "cart" {
					took += b.cartDelay
				}
				latency[time.Duration(took*1e9)]++
				lag[time.Duration(late*1e9)]++
				offered++
			}
			in.Streams = append(in.Streams, record.Stream{
				Counts:  map[record.Metric]int64{record.Offered: offered, record.OK: offered},
				Latency: record.HistogramOf(latency), Lag: record.HistogramOf(lag),
			})
		}
		// A key expires in every other interval, and about four more requests come while it is rebuilt.
		if from%(2*interval) == interval {
			in.Counts[record.DBDemand] = 1
			for wait := rng.ExpFloat64(); b.herd && wait < 3.7; wait += rng.ExpFloat64() {
				in.Counts[record.DBDemand]++
			}
		}
		run.Intervals = append(run.Intervals, in)
	}
	return run
}

// runs makes a pool to draw trials from, since histograms are slow to make.
func (b shopBuild) runs(rng *rand.Rand, count int) []record.Run {
	pool := make([]record.Run, count)
	for i := range pool {
		pool[i] = b.run(rng)
	}
	return pool
}

// drawRecord makes a record with one run from each pool.
func drawRecord(rng *rand.Rand, pools ...[]record.Run) *record.Record {
	rec := &record.Record{Header: record.Header{
		Scenario: "shop", Repeats: len(pools), Streams: shopStreams, Variants: []record.Variant{{Name: "shop"}},
		Duration: time.Second, Interval: 250 * time.Millisecond, Timeout: time.Second, MaxLag: time.Second,
	}}
	for repeat, pool := range pools {
		run := pool[rng.IntN(len(pool))]
		run.Start = record.Start{Variant: "shop", Repeat: repeat, Seed: uint64(repeat)}
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

var simulatedTrials = flag.Int("trials", 60, "how many trials to simulate of each build")

func TestErrorRatesNearOneMillisecond(t *testing.T) {
	t.Parallel()
	trials := *simulatedTrials
	rng := rand.New(rand.NewPCG(1, 2))
	sound := shopBuild{slowdown: 1}.runs(rng, 8*trials)
	slower := shopBuild{slowdown: 12}.runs(rng, trials/2)
	herd := shopBuild{slowdown: 1, herd: true}.runs(rng, trials/2)
	slowCart := shopBuild{slowdown: 1, cartDelay: 10e-3}.runs(rng, trials/2)
	doubled := shopBuild{slowdown: 2}.runs(rng, trials/2)
	always := func(pool []record.Run) [][]record.Run { return slices.Repeat([][]record.Run{pool}, 5) }
	for _, c := range []struct {
		name   string
		next   [][]record.Run
		row    string // a regression counts only if this row says so; any row if empty
		passes [2]int // the least and the most in 100
		alarms [2]int
	}{
		{"identical", always(sound), "", [2]int{90, 100}, [2]int{0, 5}},
		{"no singleflight", always(herd), "db_demand", [2]int{0, 0}, [2]int{95, 100}},
		{"slow cart", always(slowCart), "p50 of cart (typical window)", [2]int{0, 0}, [2]int{95, 100}},
		{"twice as slow", always(doubled), "", [2]int{0, 0}, [2]int{80, 100}},
		{
			"12 times slower in two runs",
			[][]record.Run{sound, slower, sound, slower, sound},
			"",
			[2]int{0, 0},
			[2]int{90, 100},
		},
		{"12 times slower in one run", [][]record.Run{sound, slower, sound, sound, sound}, "", [2]int{0, 0}, [2]int{0, 10}},
	} {
		var passes, alarms int
		for range trials {
			r := compared(t, drawRecord(rng, always(sound)...), drawRecord(rng, c.next...))
			named := func(row Row) bool { return row.Status == Worse && (c.row == "" || row.name() == c.row) }
			if r.Verdict == Pass {
				passes++
			} else if r.Verdict == Regression && slices.ContainsFunc(r.Rows, named) {
				alarms++
			}
		}
		t.Logf("%s: %d passes and %d alarms in %d trials", c.name, passes, alarms, trials)
		within := func(count int, limits [2]int) bool {
			return 100*count >= limits[0]*trials && 100*count <= limits[1]*trials
		}
		if !within(passes, c.passes) || !within(alarms, c.alarms) {
			t.Errorf("%s: want %v passes and %v alarms in 100", c.name, c.passes, c.alarms)
		}
	}
}
