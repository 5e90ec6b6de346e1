package loadgen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func drawPlan(t *rapid.T) Plan {
	instant := func(label string, most int) time.Duration {
		return time.Duration(rapid.IntRange(0, most).Draw(t, label)) * 10 * time.Millisecond
	}
	p := evenPlan(0, instant("duration", 200)+time.Millisecond)
	p.Seed, p.Settle, p.Streams = rapid.Uint64().Draw(t, "seed"), instant("settle", 50), nil
	for i := range rapid.IntRange(1, 3).Draw(t, "streams") {
		s := Stream{
			Name: fmt.Sprint("stream", i), From: instant("from", 100), Writes: 0.1,
			Arrivals: rapid.SampledFrom([]string{"poisson", "uniform"}).Draw(t, "arrivals"),
			Keys:     rapid.SampledFrom([]Keys{{}, {Uniform: 50}, {Absent: &Absent{}}}).Draw(t, "keys"),
		}
		if length := instant("length", 200); length > 0 {
			s.Until = s.From + length
		}
		var at time.Duration
		for range rapid.IntRange(1, 4).Draw(t, "points") {
			at += instant("step", 80)
			s.Rate = append(s.Rate, Point{at, rapid.SampledFrom([]units.Rate{0, 0.5, 70, 1000, 3333}).Draw(t, "rate")})
		}
		p.Streams = append(p.Streams, s)
	}
	return p
}

func byTime(a, b Request) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.ID, b.ID))
}

func TestScheduleFollowsItsRates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlan(t)
		all := requestsOf(t, p)
		if !slices.IsSortedFunc(all, func(a, b Request) int { return cmp.Compare(a.At, b.At) }) {
			t.Fatal("requests are out of order")
		}
		cut := time.Duration(rapid.Int64Range(0, int64(p.Duration)).Draw(t, "cut"))
		before := make([]float64, len(p.Streams))
		for _, r := range all {
			if from, until := p.span(p.Streams[r.Stream]); r.At < from || r.At >= until {
				t.Fatalf("a request at %v is outside [%v, %v)", r.At, from, until)
			}
			if r.At >= 0 && r.At < cut {
				before[r.Stream]++
			}
		}
		for i, s := range p.Streams {
			want, within := s.Expected(0, cut), 1.0
			if s.Arrivals == "poisson" {
				within = 7 + 6*math.Sqrt(want)
			}
			if math.Abs(before[i]-want) > within {
				t.Fatalf("%s has %v requests before %v, want %v", s.Name, before[i], cut, want)
			}
		}
		if rate := p.RateAt(min(cut, p.Duration-1)); rate > p.PeakRate()+0.01 {
			t.Fatalf("the rate at %v is %v, over the peak of %v", cut, rate, p.PeakRate())
		}
	})
}

func TestShardsTogetherAreTheWholeSchedule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlan(t)
		whole := requestsOf(t, p)
		var together []Request
		p.Shard.Count = rapid.IntRange(2, 7).Draw(t, "shards")
		for p.Shard.Index = range p.Shard.Count {
			together = append(together, requestsOf(t, p)...)
		}
		slices.SortFunc(whole, byTime)
		slices.SortFunc(together, byTime)
		if !slices.Equal(whole, together) {
			t.Fatalf("the shards' %d requests are not the plan's %d", len(together), len(whole))
		}
	})
}

func TestAStreamDependsOnNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlan(t)
		last := len(p.Streams) - 1
		among := slices.DeleteFunc(requestsOf(t, p), func(r Request) bool { return r.Stream != last || r.At < 0 })
		for i := range among {
			among[i].Stream = 0
		}
		p.Streams, p.Settle = p.Streams[last:], 0
		if !slices.Equal(among, requestsOf(t, p)) {
			t.Fatal("other streams, or settling, changed a stream's requests")
		}
	})
}

func TestSkippingCountsExactlyAndChangesNothingAfter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlan(t)
		p.Shard = record.Shard{Index: 1, Count: rapid.IntRange(2, 3).Draw(t, "shards")}
		all, s := requestsOf(t, p), mustSchedule(t, p)
		cut := time.Duration(rapid.Int64Range(int64(-p.Settle), int64(2*p.Duration)).Draw(t, "cut"))
		var dropped int64
		for i := range s {
			n, _ := s[i].skip(cut)
			dropped += n
		}
		rest := drain(t, s)
		if int(dropped)+len(rest) != len(all) || !slices.Equal(rest, all[dropped:]) || len(rest) > 0 && rest[0].At < cut {
			t.Fatalf("of %d requests, %d were skipped and %d left", len(all), dropped, len(rest))
		}
	})
}

func TestShardsShareEvenlyAndSendDifferentKeys(t *testing.T) {
	p := evenPlan(64000, time.Second)
	p.Streams[0].Arrivals, p.Shard.Count = "poisson", 128
	seen := map[string]bool{}
	for p.Shard.Index = range p.Shard.Count {
		requests := requestsOf(t, p)
		if n := len(requests); n < 480 || n > 520 {
			t.Fatalf("shard %d has %d requests, want about 500", p.Shard.Index, n)
		}
		keys := ""
		for _, r := range requests[:50] {
			keys += fmt.Sprint(r.ID, " ")
		}
		if seen[keys] {
			t.Fatalf("shard %d repeats another's keys: %s", p.Shard.Index, keys)
		}
		seen[keys] = true
	}
}

func TestSeedsDiffer(t *testing.T) {
	p := evenPlan(100, time.Second)
	first := requestsOf(t, p)
	p.Seed++
	if slices.Equal(first, requestsOf(t, p)) {
		t.Error("two seeds gave the same requests")
	}
}

func TestArrivalsArePoisson(t *testing.T) {
	p := evenPlan(10000, 60*time.Second)
	p.Streams[0].Arrivals, p.Streams[0].Writes = "poisson", 0.25
	all := requestsOf(t, p)
	var longGaps, writes, variance float64
	var windows [200]float64 // each spans about three blocks
	for i, r := range all[1:] {
		if r.At-all[i].At > 200*time.Microsecond {
			longGaps++
		}
		if r.Write {
			writes++
		}
		windows[r.At/(300*time.Millisecond)]++
	}
	for _, n := range windows {
		variance += (n - 3000) * (n - 3000) / 200
	}
	n := float64(len(all))
	if got := longGaps / n; math.Abs(got-math.Exp(-2)) > 0.002 {
		t.Errorf("%.4f of gaps are over twice the mean, want e^-2", got)
	}
	if variance < 2100 || variance > 3900 {
		t.Errorf("counts with mean 3000 have variance %.0f", variance)
	}
	if math.Abs(writes/n-0.25) > 0.003 {
		t.Errorf("%.4f are writes, want 0.25", writes/n)
	}
}

func TestRampsAndPeak(t *testing.T) {
	p := evenPlan(0, 10*time.Second)
	p.Streams = settings.Must[struct {
		Traffic []Stream `yaml:"traffic"`
	}](`traffic:
  shoppers: {rate: [{at: 0s, rate: 50k}, {at: 4s, rate: 50k}, {at: 5s, rate: 120k}]}
  seller: {from: 5s, until: 6s, rate: 60k, keys: {ids: [1]}}
  scraper: {from: 6s, rate: 30k, keys: {absent: 1k}}`).Traffic
	mustNew(t, p)
	if got := p.PeakRate(); got != 180e3 {
		t.Errorf("peak = %v", got)
	}
	if got := p.RateAt(4500 * time.Millisecond); got != 85e3 {
		t.Errorf("halfway up the ramp the rate is %v", got)
	}
	if got := expected(p, 4*time.Second, time.Hour); got != 85e3+5*120e3+60e3+4*30e3 {
		t.Errorf("expected = %v", got)
	}
	_, err := settings.ApplyScale(&p.Streams, 0.1)
	if err != nil || p.PeakRate() != 18e3 || p.Streams[2].Keys.Absent.Count != 100 {
		t.Errorf("scaled: %v, peak %v, absent %v", err, p.PeakRate(), p.Streams[2].Keys.Absent)
	}
}
