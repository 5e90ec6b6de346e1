package report

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
	"github.com/cachedrill/cachedrill/report/document"
	"github.com/cachedrill/cachedrill/report/junit"
)

type counts = map[record.Metric]int64

// ownService is a run of a user's service that answers 100 requests in each interval.
func ownService(duration, interval time.Duration) *record.Record {
	rec := &record.Record{Header: record.Header{
		Format: 2, Scenario: "shop", Seed: 1, Repeats: 1, Shard: record.Shard{Count: 1},
		Environment: record.Environment{Service: "http://shop.test/{key}", Link: "http", Redis: "none", DB: "none", Scale: 1},
		Duration:    duration, Timeout: time.Second, Interval: interval,
		Streams: []string{"shoppers"}, Variants: []record.Variant{{Name: "main"}},
	}}
	run := record.Run{Start: record.Start{Variant: "main"}, End: record.End{Ending: record.Finished}}
	for from := time.Duration(0); from < duration; from += interval {
		run.Intervals = append(run.Intervals, record.Interval{
			From: from, Length: interval, Counts: counts{}, Streams: []record.Stream{answered(100)},
		})
	}
	rec.Runs = []record.Run{run}
	return rec
}

func answered(n int64) record.Stream {
	return record.Stream{
		Counts:   counts{record.Offered: n, record.OK: n, record.Completed: n},
		Latency:  record.HistogramOf(map[time.Duration]int64{2 * time.Millisecond: n}),
		Statuses: map[string]int64{"200": n},
	}
}

// readable is each output that people read, by name.
func readable(t *testing.T, rec *record.Record) map[string]string {
	t.Helper()
	v := viewOf(rec)
	page := pageOf(t, v)
	return map[string]string{
		"terminal": tableOf(rec, false),
		"summary":  strings.ReplaceAll(text(t, v.markdown), `\`, ""),
		"page":     regexp.MustCompile(`src="[^"]*"`).ReplaceAllString(page, ""),
	}
}

func wantInEach(t *testing.T, outputs map[string]string, wants ...string) {
	t.Helper()
	for name, output := range outputs {
		for _, want := range wants {
			if !strings.Contains(output, want) {
				t.Errorf("the %s lacks %q:\n%s", name, want, output)
			}
		}
	}
}

func wantInNone(t *testing.T, outputs map[string]string, pattern string) {
	t.Helper()
	for name, output := range outputs {
		if found := regexp.MustCompile(pattern).FindString(output); found != "" {
			t.Errorf("the %s says %q", name, found)
		}
	}
}

// wantFields compares fields of the first run's summary in result.json, as compact JSON.
func wantFields(t *testing.T, rec *record.Record, want map[string]string) {
	t.Helper()
	var result struct {
		Variants []struct{ Summary map[string]json.RawMessage }
	}
	must(t, json.Unmarshal([]byte(text(t, viewOf(rec).json)), &result))
	for name, value := range want {
		got, err := json.Marshal(result.Variants[0].Summary[name])
		must(t, err)
		if string(got) != value || result.Variants[0].Summary[name] == nil {
			t.Errorf("%s is %s, want %s", name, got, value)
		}
	}
}

// overviewCell is the first row's text under a title of the results table.
func overviewCell(rec *record.Record, title string) string {
	table := viewOf(rec).overview().table
	i := slices.IndexFunc(table.Columns, func(c document.Column) bool { return c.Title == title })
	if i < 0 {
		return "no such column"
	}
	return table.Rows[0][i].Text
}

func TestStatusesAndTheLeadingCause(t *testing.T) {
	rec := ownService(2*time.Second, time.Second)
	rec.Runs[0].Intervals[1].Streams[0] = record.Stream{
		Counts:   counts{record.Offered: 100, record.Failed: 100, record.Resent: 3},
		Statuses: map[string]int64{"401": 70, "502": 20},
		Causes:   map[string]int64{"status 401": 70, "status 502": 20, "connection refused": 10},
	}
	wantInEach(t, readable(t, rec), "200 (100), 401 (70), 502 (20)",
		"leading cause of failures: status 401 (70 of 100)", "resent")
	wantFields(t, rec, map[string]string{
		"statuses": `{"200":100,"401":70,"502":20}`, "resent": "3",
		"causes": `{"connection refused":10,"status 401":70,"status 502":20}`,
	})
	wantFields(t, ownService(time.Second, time.Second), map[string]string{"causes": "{}", "resent": "0"})
}

func TestStatusesAreNullWhereNotCounted(t *testing.T) {
	old := ownService(time.Second, time.Second)
	old.Format, old.Runs[0].Intervals[0].Streams[0].Statuses = 1, nil
	for _, rec := range []*record.Record{old, short()} {
		wantFields(t, rec, map[string]string{"statuses": "null", "causes": "null", "resent": "null"})
		wantInNone(t, map[string]string{"terminal": tableOf(rec, false)}, "statuses|leading cause")
	}
}

func TestNoExpectationsNeverPass(t *testing.T) {
	rec := ownService(2*time.Second, time.Second)
	half := answered(50)
	half.Counts[record.Offered], half.Counts[record.Failed] = 100, 50
	rec.Runs[0].Intervals[1].Streams[0] = half
	outputs := readable(t, rec)
	wantInEach(t, outputs, "NOT JUDGED", "availability was 75%")
	v := viewOf(rec)
	outputs["JSON"] = text(t, v.json)
	wantInNone(t, outputs, `PASS|"pass"|\bpassed[^"]`)

	var suites junit.Suites
	must(t, xml.Unmarshal([]byte(text(t, v.junit)), &suites))
	if v.result.Verdict != verdict.NotJudged || suites.Tests != 1 || suites.Skipped != 1 {
		t.Errorf("the verdict is %s, and JUnit has %+v", v.result.Verdict, suites)
	}
}

func TestAPeakIsASeconds(t *testing.T) {
	// All 2,500 queries of the run come at 2 s.
	for _, c := range []struct {
		duration, interval time.Duration
		title, want        string
	}{
		{10 * time.Second, 50 * time.Millisecond, "DB peak/s", "2,500"},
		{10 * time.Second, time.Second, "DB peak/s", "2,500"},
		{10 * time.Second, 10 * time.Second, "DB peak/s", "no such column"},
		{10 * time.Second, 10 * time.Second, "DB/s, busiest 10s", "250"},
		{6 * time.Second, 400 * time.Millisecond, "DB/s, busiest 1.2s", "2,083"},
	} {
		rec := ownService(c.duration, c.interval)
		for _, in := range rec.Runs[0].Intervals {
			in.Counts[record.DBDemand] = 0
		}
		rec.Runs[0].Intervals[2*time.Second/c.interval].Counts[record.DBDemand] = 2500
		if got := overviewCell(rec, c.title); got != c.want {
			t.Errorf("in intervals of %v, %s is %s, want %s", c.interval, c.title, got, c.want)
		}
	}
}

func TestPartOfASecondIsNotScaledUpToAPeak(t *testing.T) {
	for duration, want := range map[time.Duration]string{time.Second: "100‡", 500 * time.Millisecond: "no data"} {
		rec := ownService(duration, 50*time.Millisecond)
		rec.Runs[0].Intervals[0].Counts[record.DBDemand] = 100
		if got := overviewCell(rec, "DB peak/s"); got != want {
			t.Errorf("over %v the peak is %s, want %s", duration, got, want)
		}
	}
}

func TestPartlyMeasuredFiguresAreMarked(t *testing.T) {
	rec := ownService(4*time.Second, time.Second)
	for _, in := range rec.Runs[0].Intervals[:3] {
		in.Counts[record.DBDemand] = 20
	}
	wantInEach(t, readable(t, rec), "20‡", "‡ Measured in only part")
	wantFields(t, rec, map[string]string{"db_demand": "60", "coverage": `{"db_demand":0.75}`})

	rec.Runs[0].Intervals[3].Counts[record.DBDemand] = 20
	wantInNone(t, readable(t, rec), "‡")
	wantFields(t, rec, map[string]string{"coverage": "{}"})
}

func TestAGapKeepsItsGrowthButNotItsTiming(t *testing.T) {
	rec := ownService(4*time.Second, time.Second)
	intervals := rec.Runs[0].Intervals
	intervals[0].Counts[record.DBDemand], intervals[3].Counts[record.DBDemand] = 10, 10
	intervals[2].Gaps = map[record.Metric]record.Gap{record.DBDemand: {From: time.Second, Growth: 600}}
	mean, peak := overviewCell(rec, "DB asked/s"), overviewCell(rec, "DB peak/s")
	if mean != "155" || peak != "300‡" {
		t.Errorf("the mean is %s and the peak %s, want 155 and 300‡", mean, peak)
	}
	drawn := map[chart.Style][]float64{}
	for _, s := range viewOf(rec).databaseRow(100).Panels[0].Series {
		for _, point := range s.Points {
			if !math.IsNaN(point.Y) {
				drawn[s.Style] = append(drawn[s.Style], point.X, point.Y)
			}
		}
	}
	want := map[chart.Style][]float64{chart.Line: {0, 10, 1, 10, 3, 10, 4, 10}, chart.Estimate: {1, 300, 3, 300}}
	if !maps.EqualFunc(drawn, want, slices.Equal) {
		t.Errorf("drew %v, want %v", drawn, want)
	}
}

func TestLongTimelinesKeepTheirGaps(t *testing.T) {
	rec := incident(30*time.Minute, time.Second, 1)
	delete(rec.Runs[1].Intervals[1001].Counts, record.DBDemand)
	run := viewOf(rec).runs[1]
	var gaps []float64
	for _, point := range readMetric(record.DBDemand).points(run) {
		if math.IsNaN(point.Y) {
			gaps = append(gaps, point.X)
		}
	}
	if !slices.Equal(gaps, []float64{1001.5}) {
		t.Errorf("the line breaks at %v", gaps)
	}
}

func TestAPercentileOnTimeoutsIsNoTime(t *testing.T) {
	rec := ownService(time.Second, time.Second)
	s := answered(95)
	s.Counts[record.Offered], s.Counts[record.TimedOut] = 100, 5
	s.Latency = record.HistogramOf(map[time.Duration]int64{2 * time.Millisecond: 95, time.Second: 5})
	rec.Runs[0].Intervals[0].Streams[0] = s
	if p50, p99 := overviewCell(rec, "p50"), overviewCell(rec, "p99"); p50 != "2 ms" || p99 != "timeout" {
		t.Errorf("p50 is %s and p99 %s", p50, p99)
	}
	wantInEach(t, readable(t, rec), "leading cause of failures: no answer within 1 s (5 of 5)")
	wantFields(t, rec, map[string]string{"at_timeout": `["p99_ms","p999_ms","max_ms","mean_ms"]`})
}

func TestAStoppedRunShowsWhatWasLeftOpen(t *testing.T) {
	rec := ownService(10*time.Second, time.Second)
	run := &rec.Runs[0]
	run.Intervals, run.Ending = run.Intervals[:6], record.Lost
	run.Faults = []record.Fault{
		{Kind: "redis_down", Label: "Redis cut off", At: 2 * time.Second, Until: 6 * time.Second, InForce: true},
	}
	last := run.Intervals[5].Streams[0].Counts
	last[record.Offered], last[record.Unfinished] = 107, 7
	outputs := readable(t, rec)
	wantInEach(t, outputs, "from 2 s", "not lifted", "still in flight when the run was stopped: 7", "unfinished")
	wantInNone(t, outputs, "2–6 s|unharmed")
	wantInEach(t, map[string]string{"JSON": text(t, viewOf(rec).json)}, `"in_force": true`)
}

func TestNothingOfTheReferenceServiceIsSaidOfAnother(t *testing.T) {
	rec := short()
	rec.Environment = ownService(0, time.Second).Environment
	rec.Variants, rec.Runs = []record.Variant{{Name: "before"}}, rec.Runs[:1]
	outputs := readable(t, rec)
	v := viewOf(rec)
	for _, p := range v.figures() {
		outputs[p.name] = text(t, p.SVG)
	}
	wantInNone(t, outputs, `(?i)[|>] ?none|product|true 404|capacity|modelled|\bscale \d|mitigation|db_limit`)
	wantInEach(t, map[string]string{"JSON": text(t, v.json)}, `"redis": null`, `"db": null`, `"mitigations": null`)
}

func TestTheDatabasePlotNamesTheSourceOfQueriesThatFoundNoRow(t *testing.T) {
	for _, c := range []struct {
		notFound     int64
		series, want string
	}{
		{0, "", ""},
		{1, "", "\nSource of “found no row”: the wire."},
		{1, "a series", "\nSource of “found no row”: a series."},
	} {
		rec := ownService(time.Second, time.Second)
		rec.Runs[0].Intervals[0].Counts = counts{record.DBQueries: 1, record.DBNotFound: c.notFound}
		rec.Runs[0].Wire.Database = &record.DatabaseProfile{}
		rec.Environment.Sources = map[string]string{"db_queries": "MySQL", "db_not_found": c.series}
		if got := viewOf(rec).databaseFigure().Footer; got != "Source of “run”: MySQL."+c.want {
			t.Errorf("with %+v, the footer is %q", c, got)
		}
	}
}

func TestAPlotNamesItsOwnSources(t *testing.T) {
	rec := ownService(time.Second, time.Second)
	rec.Runs[0].Intervals[0].Counts = counts{record.DBDemand: 1, record.DBQueries: 1, record.DBBusyTime: 1}
	rec.Environment.Sources = map[string]string{"db_demand": "a series", "db_queries": "MySQL", "redis_hits": "INFO"}
	v := viewOf(rec)
	if got := v.databaseFigure().Footer; got != "Source of “asked for”: a series.\nSource of “run”: MySQL." {
		t.Errorf("the database's footer is %q", got)
	}
	if got := v.hitRatioFigure().Footer; strings.Contains(got, "INFO") {
		t.Errorf("an empty plot has the footer %q", got)
	}

	rec.Variants = append(rec.Variants, record.Variant{Name: "other"})
	rec.Settings = map[string]string{"variants.other.target.metrics.series.db_demand": "another"}
	if got := viewOf(rec).databaseFigure().Footer; !strings.Contains(got, "of the first variant") {
		t.Errorf("with other sources for a variant, the footer is %q", got)
	}

	rec = ownService(time.Second, time.Second)
	rec.Format, rec.Runs[0].Intervals[0].Counts = 1, counts{record.DBDemand: 1}
	rec.Environment.Sources = map[string]string{"db_queries": "a series for db_demand"}
	if got := viewOf(rec).databaseFigure().Footer; got != "Source: a series for db_demand." {
		t.Errorf("format 1 has the footer %q", got)
	}
}
