package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/junit"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbers are the fields of a JSON object that are a number or null.
type numbers map[string]*float64

func (n *numbers) UnmarshalJSON(text []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	*n = numbers{}
	for name, field := range fields {
		var value *float64
		if json.Unmarshal(field, &value) == nil {
			(*n)[name] = value
		}
	}
	return nil
}

func short() *record.Record { return incident(25*time.Second, time.Second, 200) }

func viewOf(rec *record.Record) *view {
	v := New(rec).view
	v.addTimelines()
	return v
}

func text(t *testing.T, content func() ([]byte, error)) string {
	t.Helper()
	b, err := content()
	must(t, err)
	return string(b)
}

func pageOf(t *testing.T, v *view) string {
	t.Helper()
	page, err := v.page(v.figures())
	must(t, err)
	return string(page)
}

func tableOf(rec *record.Record, color bool) string {
	var out strings.Builder
	New(rec).Table(&out, color)
	return out.String()
}

const hostile = "<script>x</script>|*缓存击穿* [a](b) &amp;\x1b[2J\n# `c`"

// shapes are records that every output must cope with.
func shapes() map[string]*record.Record {
	all := map[string]*record.Record{}
	add := func(name string, change func(*record.Record)) { all[name] = short(); change(all[name]) }
	add("no run", func(r *record.Record) { r.Runs = nil })
	add("no interval", func(r *record.Record) { r.Runs = []record.Run{{Start: r.Runs[0].Start}} })
	add("partial", func(r *record.Record) {
		run := &r.Runs[1]
		run.Intervals, run.Faults, run.Ending = run.Intervals[:9], run.Faults[:1], record.Interrupted
	})
	add("own service", func(r *record.Record) {
		r.Environment = ownService(0, time.Second).Environment
		r.Variants, r.Runs, r.Phases = []record.Variant{{Name: "after"}}, r.Runs[1:], nil
		for i := range r.Runs[0].Intervals {
			r.Runs[0].Intervals[i].Counts, r.Runs[0].Intervals[i].Gauges = nil, nil
		}
	})
	add("six variants, twice", func(r *record.Record) {
		variants, runs := r.Variants, r.Runs
		r.Variants, r.Runs, r.Repeats = nil, nil, 2
		for i := range 12 {
			variant, run := variants[i%2], runs[i%2]
			variant.Name = fmt.Sprint("a-variant-with-a-rather-long-name-", i%6)
			run.Variant, run.Repeat = variant.Name, i/6
			r.Runs = append(r.Runs, run)
			if i < 6 {
				r.Variants = append(r.Variants, variant)
			}
		}
	})
	all["markup on the wire"] = observed(hostile, hostile)
	add("markup", func(r *record.Record) {
		r.Scenario, r.Description, r.Source, r.Streams[2], r.Phases[3].Name = hostile, hostile, hostile, hostile, hostile
		r.Variants[0].Name, r.Runs[0].Variant, r.Runs[0].Faults[0].Label = hostile, hostile, hostile
		r.Variants[1].Name, r.Runs[1].Variant = "优化后", "优化后"
		r.Notes, r.Runs[0].Problems = []string{hostile}, []string{hostile}
	})
	return all
}

func TestWriteMakesEveryFile(t *testing.T) {
	dir := t.TempDir()
	result := New(short())
	must(t, result.Write(dir))
	if result.Verdict != verdict.Pass {
		t.Errorf("got %+v", result)
	}
	for _, name := range strings.Fields(`result.json report.html summary.md junit.xml before.hlog after.hlog
		timeline.png latency.png db-qps.png hit-ratio.png`) {
		file, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		switch extension := filepath.Ext(name); {
		case extension == ".png":
			_, err = png.DecodeConfig(bytes.NewReader(file))
			must(t, err)
		case extension != ".hlog" && !bytes.Contains(file, []byte("collapsed, as expected")):
			t.Errorf("%s does not give the verdict", name)
		}
	}
}

func TestEveryOutputTakesEveryShape(t *testing.T) {
	outside := regexp.MustCompile(`<script|(src|href)="[^d]`)
	for name, rec := range shapes() {
		t.Run(name, func(t *testing.T) {
			v := viewOf(rec)
			page := pageOf(t, v)
			summary, table := text(t, v.markdown), tableOf(rec, false)
			if outside.MatchString(page) || strings.Count(page, "<img") != 4 {
				t.Error("the page runs a script, needs another file or lacks a picture")
			}
			if !json.Valid([]byte(text(t, v.json))) {
				t.Error("result.json is not JSON")
			}
			var suites junit.Suites
			must(t, xml.Unmarshal([]byte(text(t, v.junit)), &suites))
			if green := suites.Failures+suites.Errors == 0; green != (v.result.Verdict.ExitCode() == 0) || suites.Tests == 0 {
				t.Errorf("the verdict is %s, but JUnit has %+v", v.result.Verdict, suites)
			}
			for line := range strings.Lines(table) {
				if format.Width(strings.TrimSuffix(line, "\n")) > 100 {
					t.Errorf("wider than 100 columns: %s", line)
				}
			}
			if bad := regexp.MustCompile("NaN|Inf\\b|%!|\x1b").FindString(summary + table); bad != "" {
				t.Errorf("%q in\n%s\n%s", bad, summary, table)
			}
		})
	}
}

func TestNamesStayText(t *testing.T) {
	v := viewOf(shapes()["markup"])
	for want, in := range map[string]string{
		`# \<script\>x\</script\>\|\*缓存击穿\* \[a\](b) \&amp; \[2J \# ` + "\\`c\\`": text(t, v.markdown),
		"&lt;script&gt;x&lt;/script&gt;|*缓存击穿* [a](b) &amp;amp;":                  pageOf(t, v),
	} {
		if !strings.Contains(in, want) {
			t.Errorf("%s is not in\n%.600s", want, in)
		}
	}
}

func TestThePageGivesASharedReasonOnce(t *testing.T) {
	rec := ownService(time.Second, time.Second)
	first := rec.Runs[0]
	rec.Runs, rec.Repeats = nil, 3
	for repeat, problems := range [][]string{{"Redis died"}, {"the disk is full"}, {"Redis died"}} {
		run := first
		run.Repeat, run.Problems = repeat, problems
		rec.Runs = append(rec.Runs, run)
	}
	page := readable(t, rec)["page"]
	wantInEach(t, map[string]string{"page": page}, "repeats 0, 2: Redis died", "repeat 1: the disk is full")
	if n := strings.Count(page, "Redis died"); n != 1 {
		t.Errorf("the reason is on the page %d times", n)
	}
}

func TestResultJSON(t *testing.T) {
	type window = numbers
	type traffic struct {
		Summary window
		Phases  map[string]window
	}
	var got struct {
		Format   int
		Verdict  string
		Phases   map[string]window
		Variants []struct {
			traffic
			Name     string
			Timeline []window
			Traffic  map[string]traffic
			Faults   []struct {
				Kind  string
				At    float64 `json:"at_s"`
				Until float64 `json:"until_s"`
				Lost  int64
			}
		}
	}
	rec := short()
	must(t, json.Unmarshal([]byte(text(t, viewOf(rec).json)), &got))
	before, after := got.Variants[0], got.Variants[1]
	if got.Format != 1 || got.Verdict != "pass" || *got.Phases["peak"]["until_s"] != 16 {
		t.Errorf("got format %d, verdict %s and phases %v", got.Format, got.Verdict, got.Phases)
	}
	if f := after.Faults[1]; f.At != 16.002 || f.Until != 19.001 || f.Lost == 0 {
		t.Errorf("got fault %+v", f)
	}
	for _, field := range strings.Fields(`length_s offered ok not_found degraded wrong failed timed_out unsent stale
		completed local_hits local_misses redis_hits redis_misses redis_errors db_demand db_queries db_shed`) {
		var timeline, phases float64
		for _, w := range after.Timeline {
			timeline += *w[field]
		}
		for _, w := range after.Phases {
			phases += *w[field]
		}
		if whole := *after.Summary[field]; timeline != whole || phases != whole {
			t.Errorf("%s is %v, but %v by interval and %v by phase", field, whole, timeline, phases)
		}
	}
	peak, want := after.Traffic["shoppers"].Phases["peak"], record.NewWindow(rec.Runs[1].Intervals[5:16], 0)
	wantP999 := float64(want.Latency().Percentile(99.9)) / 1e6
	if *peak["t_s"] != 5 || *peak["offered"] != float64(want.Count(record.Offered)) || *peak["p999_ms"] != wantP999 {
		t.Errorf("shoppers at the peak: %v requests from %v s, p99.9 %v ms", *peak["offered"], *peak["t_s"], *peak["p999_ms"])
	}
	own := text(t, viewOf(shapes()["own service"]).json)
	must(t, json.Unmarshal([]byte(own), &struct{ Variants *[]*traffic }{&[]*traffic{&before.traffic}}))
	for field, w := range map[string]window{
		"p99_ms": after.Traffic["best-seller"].Phases["calm"], "redis_hits": peak, "local_hits": before.Timeline[0],
		"db_demand": before.Summary, "stale": before.Summary,
	} {
		if value, present := w[field]; !present || value != nil {
			t.Errorf("%s was not measured, and must be null", field)
		}
	}
}

func TestTable(t *testing.T) {
	table := tableOf(short(), false)
	for _, want := range []string{
		`peak +before +300k +\S+% +timeout +timeout +off +\S+% +120k`,
		`before: collapsed, as expected\nafter: passed\nPASS`,
	} {
		if !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("%s is not in\n%s", want, table)
		}
	}
	coloured := tableOf(short(), true)
	stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, "")
	if coloured == table || stripped != table {
		t.Errorf("colour must change nothing else:\n%s", stripped)
	}
	if own := tableOf(shapes()["own service"], false); strings.Contains(own, "DB asked") {
		t.Errorf("got\n%s", own)
	}
}

func TestLongTimelinesKeepTheirSpikes(t *testing.T) {
	rec := incident(30*time.Minute, time.Second, 1)
	rec.Runs[1].Intervals[1001].Counts[record.DBDemand], rec.Runs[1].Intervals[1002].Counts[record.DBDemand] = 77_777, 3
	run := viewOf(rec).runs[1]
	var values []float64
	for _, point := range readMetric(record.DBDemand).points(run) {
		values = append(values, point.Y)
	}
	if len(values) > 2*maxBins || slices.Max(values) != 77_777 || slices.Min(values) != 3 {
		t.Errorf("%d points from %v to %v", len(values), slices.Min(values), slices.Max(values))
	}
}

func TestSparseCountsKeepTheirTotalAndTheirSpikes(t *testing.T) {
	rec := incident(5*time.Second, 250*time.Millisecond, 1)
	for i, n := range []int64{0, 3, 500, 0} {
		rec.Runs[0].Intervals[i].Counts[record.DBDemand] = n
	}
	if got := smoothed(record.DBDemand).values(viewOf(rec).runs[0])[:4]; !slices.Equal(got, []float64{4, 4, 2000, 4}) {
		t.Errorf("got %v a second", got)
	}
}

func TestALoneQueryIsNotDrawnBeforeItsTime(t *testing.T) {
	rec := incident(3*time.Second, 250*time.Millisecond, 1)
	for _, in := range rec.Runs[0].Intervals {
		in.Counts[record.DBDemand] = 0
	}
	rec.Runs[0].Intervals[6].Counts[record.DBDemand] = 1
	if got := smoothed(record.DBDemand).values(viewOf(rec).runs[0])[4:8]; !slices.Equal(got, []float64{0, 0, 4, 0}) {
		t.Errorf("got %v a second", got)
	}
}

func TestDiagnosisIsInEveryOutput(t *testing.T) {
	rec := short()
	rec.Runs[1].Faults = nil // it is found without them
	v := viewOf(rec)
	page := pageOf(t, v)
	wantInEach(t, map[string]string{"page": page, "summary": text(t, v.markdown), "table": tableOf(rec, false)},
		"16–20 s", "100% of Redis lookups", "breaker, fallback, db_limit, local_cache", "all are on", "Not measured")
	var got resultJSON
	must(t, json.Unmarshal([]byte(text(t, v.json)), &got))
	d := got.Variants[1].Diagnosis
	if len(d.Episodes) != 1 || d.Episodes[0].Kind != "outage" || d.Episodes[0].From != 16 ||
		len(d.Episodes[0].Mitigations) != 0 || !slices.Contains(d.Missing, record.DBHottest) {
		t.Errorf("got %+v", d)
	}
}

func TestColumnsAppearWhenTheyMatter(t *testing.T) {
	rec := short()
	titles := func() (all []string) {
		for _, c := range viewOf(rec).overview().table.Columns {
			all = append(all, c.Title)
		}
		return all
	}
	before, in := titles(), rec.Runs[0].Intervals[0]
	in.Streams[0].Counts[record.Stale], in.Counts[record.RedisBytes], rec.Variants[0].Topology = 1, 1e12, "cluster"
	added := slices.DeleteFunc(titles(), func(title string) bool { return slices.Contains(before, title) })
	if want := []string{"stale", "stale up to", "busiest node/s", "Redis sent/s"}; !slices.Equal(added, want) {
		t.Errorf("got %q, want %q", added, want)
	}
}

func TestProgress(t *testing.T) {
	play := func(rec *record.Record, terminal bool) string {
		var out strings.Builder
		p, run := NewProgress(&out, rec.Header, terminal), rec.Runs[0]
		must(t, p.Start(run.Start))
		for _, in := range run.Intervals {
			must(t, p.Interval(in))
		}
		must(t, p.Fault(run.Faults[1]))
		must(t, p.End(run.End))
		return out.String()
	}
	rec := incident(25*time.Second, 50*time.Millisecond, 1)
	if out := play(rec, false); strings.Count(out, "\n") != 27 || strings.ContainsAny(out, "\r\x1b") ||
		!strings.Contains(out, "/s  avail 10%     p99 timeout  hits 0%") {
		t.Errorf("want a line a second, got\n%s", out)
	}
	if out := play(incident(5*time.Minute, time.Second, 1), false); strings.Count(out, "\n") != 32 {
		t.Errorf("want a line in 10 s, got\n%s", out)
	}
	if out := play(rec, true); strings.Count(out, "\n") != 2 || strings.Count(out, clearLine) < 100 {
		t.Errorf("want one line redrawn, got %q", out)
	}
}

// BenchmarkDraw reads and draws two variants of 30 minutes, with histograms as
// full as 100,000 requests a second in each of three streams make them.
func BenchmarkDraw(b *testing.B) {
	rec, dir := incident(30*time.Minute, time.Second, 100_000), b.TempDir()
	w, err := record.Create(dir, rec.Header)
	must(b, err)
	for _, run := range rec.Runs {
		must(b, w.Start(run.Start))
		for _, in := range run.Intervals {
			must(b, w.Interval(in))
		}
		for _, f := range run.Faults {
			must(b, w.Fault(f))
		}
		must(b, w.End(run.End))
	}
	must(b, w.Close())
	for b.Loop() {
		rec, err := record.Read(dir)
		must(b, err)
		err = New(rec).Write(dir)
		must(b, err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-held")
}

func FuzzWhateverOpensCanBeDrawn(f *testing.F) {
	fixture, err := os.ReadFile("../record/testdata/format1/" + record.File)
	must(f, err)
	f.Add(fixture)
	f.Fuzz(func(t *testing.T, raw []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, record.File), raw, 0o600))
		if rec, err := record.Read(dir); err == nil {
			v := viewOf(rec)
			if !json.Valid([]byte(text(t, v.json))) {
				t.Error("result.json is not JSON")
			}
			text(t, v.markdown)
			pageOf(t, v)
		}
	})
}
