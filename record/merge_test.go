package record

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

func shardsOf(n int) (shards []*Record) {
	for i := range n {
		shards = append(shards, sample(Shard{Index: i, Count: n}))
	}
	return shards
}

func merged(t *testing.T, shards ...*Record) (*Record, error) {
	t.Helper()
	var dirs []string
	for _, s := range shards {
		dirs = append(dirs, save(t, s))
	}
	out := t.TempDir()
	if err := Merge(out, dirs); err != nil {
		testenv.NoError(t, Vacant(out))
		return nil, err
	}
	return Read(out)
}

func TestMergeAddsAndNeverAverages(t *testing.T) {
	shards := shardsOf(2)
	shards[0].Runs[0].Intervals[0].Streams[0] = answered(map[time.Duration]int64{ms: 9900})
	shards[1].Runs[0].Intervals[0].Streams[0] = answered(map[time.Duration]int64{time.Second: 100})
	rec, err := merged(t, shards[1], shards[0])
	testenv.NoError(t, err)
	run := rec.Runs[0]
	w := NewWindow(run.Intervals[:1])
	p := w.Latency().Percentiles(95, 99.5)
	if p[0].Round(ms) != ms || p[1].Round(10*ms) != time.Second || w.Count(Offered) != 10_000 {
		t.Errorf("p95 and p99.5 are %v of %d", p, w.Count(Offered))
	}
	if w.Count(DBDemand) != 7 || !reflect.DeepEqual(run.Faults, shards[0].Runs[0].Faults) {
		t.Errorf("db_demand %d and faults %v are not shard 0's", w.Count(DBDemand), run.Faults)
	}
	if rec.Shard != (Shard{Count: 1}) || len(rec.Runs) != 2 || run.Ending != Finished || run.Problems != nil {
		t.Errorf("got shard %v, %d runs and %+v", rec.Shard, len(rec.Runs), run.End)
	}
}

func TestMergedPercentilesAreThoseOfAllSamples(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		shards, all := shardsOf(rapid.IntRange(1, 3).Draw(r, "shards")), NewLive()
		for _, shard := range shards {
			shard.Runs = shard.Runs[:1]
			for _, in := range shard.Runs[0].Intervals {
				samples := map[time.Duration]int64{}
				for d, n := range rapid.MapOf(rapid.Int64Range(0, int64(Longest)), rapid.Int64Range(1, 1e6)).Draw(r, "samples") {
					samples[time.Duration(d)] = n
					testenv.NoError(t, all.RecordValues(d, n))
				}
				in.Streams[0] = answered(samples)
			}
		}
		rec, err := merged(t, rapid.Permutation(shards).Draw(r, "order")...)
		testenv.NoError(t, err)
		w, p := NewWindow(rec.Runs[0].Intervals), rapid.Float64Range(0, 100).Draw(r, "percentile")
		if want := Freeze(all); !reflect.DeepEqual(w.Latency(), want) || w.Latency().Percentile(p) != want.Percentile(p) {
			r.Fatalf("p%v is %v, want %v", p, w.Latency().Percentile(p), want.Percentile(p))
		}
		if w.Count(Offered) != all.TotalCount() || all.TotalCount() > 0 && int64(w.Latency().Max()) != all.Max() {
			r.Fatalf("%d requests up to %v, want %d up to %d", w.Count(Offered), w.Latency().Max(), all.TotalCount(), all.Max())
		}
	})
}

func TestMergeNamesWhatIsWrongWithAShard(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func([]*Record) []*Record
	}{
		{"only 2 of 3 shards were merged; missing: shard 1", func(s []*Record) []*Record { return slices.Delete(s, 1, 2) }},
		{"missing: shards 0, 2", func(s []*Record) []*Record { return s[1:2] }},
		{"shard 2 ended before this run began", func(s []*Record) []*Record { s[2].Runs = s[2].Runs[:1]; return s }},
		{"shard 1: disk full", func(s []*Record) []*Record { s[1].Runs[1].Problems = []string{"disk full"}; return s }},
		{"shard 1 was cut short after 1s of 3s", func(s []*Record) []*Record {
			s[1].Runs[1].Intervals, s[1].Runs[1].Ending = s[1].Runs[1].Intervals[:1], Lost
			return s
		}},
		{"shard 2 started 2s after shard 0", func(s []*Record) []*Record {
			s[2].Runs[1].At = s[2].Runs[1].At.Add(2 * time.Second)
			return s
		}},
	} {
		shards := c.change(shardsOf(3))
		rec, err := merged(t, shards...)
		testenv.NoError(t, err)
		run := rec.Runs[1]
		if len(run.Problems) != 1 || !strings.Contains(run.Problems[0], c.want) || run.Ending != Finished ||
			run.Length() != rec.Duration {
			t.Errorf("got %+v after %v, want %q", run.End, run.Length(), c.want)
		}
		if _, has := NewWindow(run.Intervals).Total(DBDemand); has != (shards[0].Shard.Index == 0) {
			t.Errorf("%s: server counts must come from shard 0 alone", c.want)
		}
	}
}

func TestMergeRefusesShardsOfDifferentRuns(t *testing.T) {
	for want, change := range map[string]func(*Record){
		"are both shard 0 of 2":       func(r *Record) { r.Shard.Index = 0 },
		`scenario hash "xyz"`:         func(r *Record) { r.Hash = "xyz" },
		"it has seed 2, not seed 1":   func(r *Record) { r.Seed = 2 },
		"it has 3 shards, not 2":      func(r *Record) { r.Shard.Count = 3 },
		"calls itself shard 5 of 2":   func(r *Record) { r.Shard.Index = 5 },
		`ran variant "after", repeat`: func(r *Record) { slices.Reverse(r.Runs) },
	} {
		shards := shardsOf(2)
		change(shards[1])
		_, err := merged(t, shards...)
		wantError(t, err, want)
	}
}

func TestMergedEnding(t *testing.T) {
	for _, c := range [][3]Ending{
		{Aborted, Finished, Aborted},
		{Interrupted, Interrupted, Interrupted},
		{Finished, Interrupted, Finished},
	} {
		shards := shardsOf(2)
		shards[0].Runs[1].Ending, shards[1].Runs[1].Ending = c[0], c[1]
		rec, err := merged(t, shards...)
		testenv.NoError(t, err)
		if rec.Runs[1].Ending != c[2] || c[2] == Finished && rec.Runs[1].Problems == nil {
			t.Errorf("%q and %q gave %+v", c[0], c[1], rec.Runs[1].End)
		}
	}
}

// BenchmarkMerge merges 100 shards of 30 minutes at 300,000 requests/s in all:
// three streams, each with its own latency and lag for every second.
func BenchmarkMerge(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	shapes := make([]Histogram, 101)
	for i := range shapes {
		live := NewLive()
		for range 1000 {
			_ = live.RecordValue(int64(5e5 * math.Exp(random.NormFloat64()*0.6)))
		}
		shapes[i] = Freeze(live)
	}
	var dirs []string
	for _, rec := range shardsOf(100) {
		rec.Duration, rec.Streams, rec.Runs = 30*time.Minute, []string{"a", "b", "c"}, rec.Runs[:1]
		rec.Runs[0].Intervals = nil
		for from := time.Duration(0); from < rec.Duration; from += time.Second {
			in := Interval{From: from, Length: time.Second}
			for range rec.Streams {
				in.Streams = append(in.Streams, Stream{
					Counts:  map[Metric]int64{Offered: 1000, OK: 1000, Completed: 1000},
					Latency: shapes[random.IntN(len(shapes))], Lag: shapes[random.IntN(len(shapes))],
				})
			}
			rec.Runs[0].Intervals = append(rec.Runs[0].Intervals, in)
		}
		dirs = append(dirs, save(b, rec))
	}
	file, err := os.Stat(filepath.Join(dirs[0], File))
	testenv.NoError(b, err)
	b.SetBytes(file.Size() * int64(len(dirs)))
	for i := 0; b.Loop(); i++ {
		testenv.NoError(b, Merge(filepath.Join(b.TempDir(), fmt.Sprint(i)), dirs))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-held")
}
