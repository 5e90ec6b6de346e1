package study

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/studyreport"
)

// scraped is judged on a count, which a busy machine does not change: each
// multiple of its traffic asks the database 100 times, unless bloom is on.
const scraped = `
duration: 500ms
timeout: 10s
max_lag: 30s
data: {products: 200}
database: {query_time: 1ms}
traffic:
  shoppers: {rate: 100}
  scraper: {rate: 200, arrivals: uniform, keys: {absent: random}}
expect: [{metric: db_demand, below: 140, total: true}]
`

func setup(t *testing.T, yaml string) Setup {
	t.Helper()
	r, dir := runner.New(runner.Options{Redis: "embedded", DB: "embedded"}), t.TempDir()
	t.Cleanup(func() { _ = r.Close() })
	return Setup{Runner: r, Document: document(t, yaml), Repeat: 1, Dir: func(string) string { return dir }}
}

func TestCapacityOfARealService(t *testing.T) {
	// An idle last half second lets every query be counted.
	yaml := strings.NewReplacer("500ms", "2s", "rate: 200,", "rate: 200, until: 500ms,").Replace(scraped)
	options := CapacityOptions{Precision: 1, Load: Range{Low: 1, High: 8}, Only: []string{finding.Warm}}
	found, dir, err := Capacity(t.Context(), setup(t, yaml), options)
	if err != nil {
		t.Fatal(err)
	}
	s := found.Searches[0]
	if found.Verdict != verdict.Pass || s.Passes.Rate != 300 || s.Fails.Rate != 600 ||
		!strings.Contains(s.Broke[0], "db_demand below 140") {
		t.Fatalf("%+v", found)
	}
	rec, err := record.Read(filepath.Join(dir, s.Probes[1].Folder))
	if err != nil || verdict.Judge(rec).Verdict != verdict.Fail {
		t.Errorf("the failed probe's record does not fail: %v", err)
	}
	if err := studyreport.Capacity(found).Save(dir); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(dir, studyreport.Summary))
	if !strings.Contains(string(page), "modelled database") {
		t.Errorf("the summary hides the model:\n%s", page)
	}
}

func TestAblationOfARealService(t *testing.T) {
	yaml := strings.Replace(scraped, "140", "10", 1) + "mitigations: {null_cache: true, bloom: {false_positive: 0.001%}}"
	found, _, err := Ablate(t.Context(), setup(t, yaml))
	if err != nil {
		t.Fatal(err)
	}
	s := found.Smallest
	const want = "mitigations:\n  bloom: {false_positive: 0.001%}\n"
	if s == nil || !slices.Equal(s.Mitigations, []string{"bloom"}) || s.YAML != want {
		t.Errorf("smallest: %+v", s)
	}
	if outcome := found.Trial([]string{"null_cache"}).Outcome(); outcome != finding.Missed {
		t.Errorf("null_cache alone %s", outcome)
	}
}

func TestBadInputIsRefusedBeforeAnyRun(t *testing.T) {
	const own = "{duration: 1s, traffic: {t: {rate: 1}}, target: {url: 'http://127.0.0.1:1/{key}'}}"
	vary := func(text string) CapacityOptions {
		setting, err := ParseSetting(text)
		if err != nil {
			t.Fatal(err)
		}
		return CapacityOptions{Vary: setting}
	}
	for _, c := range []struct {
		yaml string
		q    CapacityOptions
		want string
	}{
		{scraped, vary("database.conections=1..9"), "connections"},
		{scraped, vary("database.connections=0..9"), "under the least"},
		{scraped, vary("database.query_time=1..9"), "no unit"},
		{scraped, vary("database.cpu=0..0.5"), "is the model"},
		{scraped, vary("seed=1..9"), "stays the same"},
		{scraped, CapacityOptions{Only: []string{"cold"}}, "--only"},
		{scraped, CapacityOptions{Loss: "crash"}, "--loss"},
		{own, vary("target.env.POOL_SIZE=1..9"), "target.command"},
		{own, CapacityOptions{Only: []string{finding.Recovery}}, "--loss"},
	} {
		s := setup(t, c.yaml)
		if c.yaml == own {
			s.Runner = runner.New(runner.Options{})
		}
		s.Dir = func(string) string { t.Fatalf("%+v got as far as its folder", c.q); return "" }
		if _, _, err := Capacity(t.Context(), s, c.q); !errors.As(err, new(system.InputError)) ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c.q, err)
		}
	}
	if _, _, err := Ablate(t.Context(), setup(t, scraped)); !errors.As(err, new(system.InputError)) {
		t.Errorf("with no mitigations: %v", err)
	}
}

func TestAnObjectiveThatNothingMeasuresIsRefusedBeforeAnyRun(t *testing.T) {
	yaml := strings.Replace(scraped, "db_demand, below: 140, total: true", "redis_memory, below: 1MB", 1)
	_, _, err := Capacity(t.Context(), setup(t, yaml), CapacityOptions{Precision: 1, Load: Range{Low: 1, High: 8}})
	if !errors.As(err, new(system.InputError)) || !strings.Contains(err.Error(), "redis_memory") {
		t.Errorf("got %v, want a refusal of redis_memory", err)
	}
}
