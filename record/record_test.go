package record

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

const ms = time.Millisecond

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// answered is a stream whose every request was answered, in these times.
func answered(samples map[time.Duration]int64) Stream {
	h := HistogramOf(samples)
	return Stream{Counts: map[Metric]int64{Offered: h.Count(), OK: h.Count()}, Latency: h}
}

// sample is a shard's record of two runs, three seconds each.
func sample(shard Shard) *Record {
	rec := &Record{Header: Header{
		Format: Format, Scenario: "sale", Source: "name: sale\n", Hash: "abc", Seed: 1, Repeats: 1, Shard: shard,
		Duration: 3 * time.Second, Timeout: time.Second, Interval: time.Second,
		Streams: []string{"shoppers"}, Variants: []Variant{{Name: "before"}, {Name: "after"}},
	}}
	latency := HistogramOf(map[time.Duration]int64{ms: 100})
	for _, v := range rec.Variants {
		run := Run{
			Start:  Start{Variant: v.Name, Seed: 1, At: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)},
			Faults: []Fault{{Kind: "flush", At: time.Duration(shard.Index+1) * ms}},
			End:    End{Ending: Finished},
		}
		for from := time.Duration(0); from < rec.Duration; from += time.Second {
			run.Intervals = append(run.Intervals, Interval{
				From: from, Length: time.Second,
				Streams: []Stream{{Counts: map[Metric]int64{Offered: 100, OK: 100}, Latency: latency}},
				Counts:  map[Metric]int64{DBDemand: int64(7 + shard.Index)}, Gauges: map[Metric]float64{HarnessCPU: 0.5},
			})
		}
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

func save(t testing.TB, rec *Record) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "a result")
	w, err := Create(dir, rec.Header)
	testenv.NoError(t, err)
	for _, run := range rec.Runs {
		testenv.NoError(t, w.Start(run.Start))
		for _, in := range run.Intervals {
			testenv.NoError(t, w.Interval(in))
		}
		for _, f := range run.Faults {
			testenv.NoError(t, w.Fault(f))
		}
		if run.Ending != Lost {
			testenv.NoError(t, w.End(run.End))
		}
	}
	testenv.NoError(t, w.Close())
	return dir
}

func raw(t *testing.T, dir string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, File))
	testenv.NoError(t, err)
	return text
}

func readText(t *testing.T, dir string, text []byte) (*Record, error) {
	t.Helper()
	testenv.NoError(t, os.WriteFile(filepath.Join(dir, File), text, 0o644))
	return Read(dir)
}

func TestRecordIsReadAsWritten(t *testing.T) {
	want := sample(Shard{Index: 1, Count: 2})
	dir := save(t, want)
	text := raw(t, dir)
	if n := bytes.Count(text, []byte(`"repeat":0,"shard":1,"hash":"abc"`)); n != 12 {
		t.Errorf("%d lines carry repeat, shard and hash, want all 12", n)
	}
	if source, _ := os.ReadFile(filepath.Join(dir, scenarioFile)); string(source) != want.Source {
		t.Errorf("scenario.yaml holds %q", source)
	}
	resaved := append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n"))...)
	for _, form := range [][]byte{text, resaved} {
		got, err := readText(t, dir, form)
		testenv.NoError(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	}
}

func TestEachLineIsOnDiskAtOnce(t *testing.T) {
	rec, dir := sample(Shard{Count: 1}), t.TempDir()
	w, err := Create(dir, rec.Header)
	testenv.NoError(t, err)
	defer w.Close()
	testenv.NoError(t, w.Start(rec.Runs[0].Start))
	var faults sync.WaitGroup
	for range 20 {
		faults.Go(func() { _ = w.Fault(Fault{Kind: "flush"}) })
	}
	testenv.NoError(t, w.Interval(rec.Runs[0].Intervals[0]))
	faults.Wait()
	got, err := Read(dir)
	testenv.NoError(t, err)
	if run := got.Runs[0]; len(run.Intervals) != 1 || len(run.Faults) != 20 || run.Ending != Lost {
		t.Errorf("got %+v", run)
	}
}

func TestWriterRefusesWhatCouldNotBeRead(t *testing.T) {
	rec := sample(Shard{Count: 1})
	w, err := Create(t.TempDir(), rec.Header)
	testenv.NoError(t, err)
	wantError(t, w.Interval(rec.Runs[0].Intervals[0]), "no run is under way")
	wantError(t, w.Start(Start{Variant: "other"}), `"other"`)
	testenv.NoError(t, w.Start(rec.Runs[0].Start))
	wantError(t, w.Interval(rec.Runs[0].Intervals[1]), "begins at 1s")
	testenv.NoError(t, w.Close())
	testenv.NoError(t, w.Close())
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	testenv.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o644))
	_, err := Create(dir, Header{})
	wantError(t, err, dir, "notes.txt")
	_, err = Create(filepath.Join(dir, "notes.txt"), Header{})
	wantError(t, err, "not a directory")
}

func TestRecordCutAtAnyByteOpens(t *testing.T) {
	dir := save(t, sample(Shard{Count: 1}))
	text := raw(t, dir)
	for cut := bytes.IndexByte(text, '\n'); cut < len(text)-1; cut += 7 {
		got, err := readText(t, dir, text[:cut])
		testenv.NoError(t, err)
		whole := text[:bytes.LastIndexByte(text[:cut+1], '\n')]
		var intervals, ends int
		for _, run := range got.Runs {
			intervals += len(run.Intervals)
			if run.Ending != Lost {
				ends++
			}
		}
		if intervals != bytes.Count(whole, []byte(`"interval":`)) || ends != bytes.Count(whole, []byte(`"end":`)) {
			t.Fatalf("cut at byte %d: read %d intervals and %d ends of\n%s", cut, intervals, ends, whole)
		}
	}
}

func TestDamageIsRefusedWithItsPlace(t *testing.T) {
	dir := save(t, sample(Shard{Count: 1}))
	text := string(raw(t, dir))
	lines := strings.SplitAfter(text, "\n")
	change := func(old, with string) string { return strings.Replace(text, old, with, 1) }
	for name, c := range map[string]struct{ text, want string }{
		"empty":         {"", ":1: the record has no header"},
		"half a header": {text[:30], ":1: the header is damaged"},
		"no header":     {strings.Join(lines[1:], ""), ":1: the record does not begin"},
		"newer": {
			change(`"format":2,"scenario":"sale"`, `"format":3,"scenario":{}`),
			":1: the record is in format 3",
		},
		"torn, then more":  {lines[0] + lines[1] + lines[2][:40] + "\n" + lines[3], ":3: the record is damaged"},
		"interval missing": {change(lines[3], ""), ":4: the record is damaged: an interval begins at 2s"},
		"foreign line": {
			change(`"hash":"abc","interval"`, `"hash":"xyz","interval"`),
			":3: the record is damaged: the line is of another",
		},
		"bad histogram": {
			change(`"latency":"`, `"latency":"////////////////`),
			":3: the record is damaged: damaged histogram",
		},
		"negative count": {
			change(`"ok":100`, `"ok":-100`),
			":3: the record is damaged: the interval at 0s has a negative count",
		},
		"run twice": {text + lines[1], ":14: the record is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readText(t, dir, []byte(c.text))
			wantError(t, err, File+c.want)
		})
	}
	_, err := Read(t.TempDir())
	wantError(t, err, "is not a result folder")
}

func FuzzRead(f *testing.F) {
	fixture, err := os.ReadFile("testdata/format1/" + File)
	testenv.NoError(f, err)
	f.Add(fixture)
	f.Fuzz(func(t *testing.T, text []byte) {
		rec, err := readText(t, t.TempDir(), text)
		if err != nil {
			wantError(t, err, File+":")
			return
		}
		for _, run := range rec.Runs {
			if latency := NewWindow(run.Intervals).Latency(); latency.Percentile(50) > latency.Max() {
				t.Errorf("p50 is %v and max %v", latency.Percentile(50), latency.Max())
			}
		}
	})
}

// The fixture stands for the results that users have kept. Never rewrite it.
func TestFormat1Opens(t *testing.T) {
	rec, err := Read("testdata/format1")
	testenv.NoError(t, err)
	if len(rec.Runs) != 2 || rec.Runs[1].Ending != Finished || rec.Runs[1].Length() != rec.Duration {
		t.Fatalf("got %+v", rec.Runs)
	}
	w := NewWindow(rec.Runs[1].Intervals)
	for m, want := range map[Metric]float64{
		Offered: 10_000, DBDemand: 7, "p99": 0.010002431, Max: 2.000683007,
		StaleMax: 0.050003967, HarnessCPU: 0.5,
	} {
		if got, _ := w.Value(m); got != want {
			t.Errorf("%s is %v, want %v", m, got, want)
		}
	}
	// Nothing in it is skipped: what was read is enough to write it again.
	again, err := Read(save(t, rec))
	testenv.NoError(t, err)
	if !reflect.DeepEqual(again, rec) {
		t.Error("the record changed on its way through a file")
	}
	e := rec.Variants[1].Expect[0]
	if e.Below.Value != 0.015 || e.Each != time.Second || rec.Phases[0].Until != 3*time.Second ||
		rec.Runs[1].Faults[0].Label != "Redis cut off" {
		t.Errorf("got %+v", rec.Header)
	}
}
