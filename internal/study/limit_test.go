package study

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/report/studyreport"
)

func TestTheServiceIsTheLimitOnlyAfterTwoMisses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		outcomes := rapid.SampledFrom([]finding.Outcome{
			finding.Met, finding.Met, finding.Met, finding.Missed, finding.Overloaded, finding.Capped,
		})
		s := fakeSearch(func(float64, int) finding.Outcome { return outcomes.Draw(t, "outcome") })
		s.repeats = rapid.IntRange(1, 3).Draw(t, "repeats")
		err := s.searchFrom(1)
		if r := s.result(err == nil); r.Limit == finding.Service && r.Fails.Missed < 2 {
			t.Fatalf("blamed the service for %+v", r.Fails)
		}
	})
}

func TestOneFailureIsNoLimit(t *testing.T) {
	for _, at := range []float64{2, 100} {
		s := fakeSearch(func(v float64, repeat int) finding.Outcome { return met(v != at || repeat > 0) })
		s.repeats = 1
		r := answer(t, s, s.searchFrom(1))
		if r.Limit != finding.Range || r.Fails != nil || r.Passes.Value < 95 || len(s.contradictions(r)) != 1 {
			t.Errorf("one failure at %v: %+v passes, limit %q, notes %q", at, r.Passes, r.Limit, s.contradictions(r))
		}
	}
}

func TestOneFailureAtAnEndDoesNotTurnTheSearch(t *testing.T) {
	s := fakeSearch(func(v float64, repeat int) finding.Outcome { return met(v <= 12 && (v != 1 || repeat > 0)) })
	s.Range, s.boundedByGenerator = Range{Low: 1, High: 64, Whole: true}, false
	if r := answer(t, s, s.searchFromEnds(false)); s.lowerIsHarder || r.Passes.Value != 12 {
		t.Errorf("least: %v; passes: %+v", s.lowerIsHarder, r.Passes)
	}
}

func TestAblationConfirmsEachMiss(t *testing.T) {
	a, err := ablate(func(set string, repeat int) finding.Outcome {
		return met(strings.Contains(set, "a") && (set != "abcd" || repeat > 0))
	})
	if err != nil || !slices.Equal(a.unsteady(), []string{"without e"}) {
		t.Fatalf("unsteady: %v, error %v", a.unsteady(), err)
	}
	if without := a.Trial(strings.Split("bcde", "")); without.Outcome() != finding.Missed || len(without.Runs) != 2 {
		t.Errorf("without a: %+v", without)
	}
}

func TestVaryTriesOnlyWhatAScaleLeavesWhole(t *testing.T) {
	s := fakeSearch(func(v float64, _ int) finding.Outcome { return met(v >= 25) })
	s.Range, _ = Range{Low: 1, High: 64, Whole: true}.wholeAt(0.1)
	if r := answer(t, s, s.searchFromEnds(false)); r.Passes.Value != 30 || r.Fails.Value != 20 {
		t.Errorf("%+v passes and %+v fails", r.Passes, r.Fails)
	}
	if _, err := (Range{Low: 1, High: 15, Whole: true}).wholeAt(0.1); err == nil {
		t.Error("a range with one whole value was taken")
	}
}

func TestOurCapIsNotTheServicesLimit(t *testing.T) {
	// It has no limit: each answer takes 50 ms, however many are asked for at once.
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(50 * time.Millisecond)
	}))
	defer service.Close()
	t.Setenv("STUDY_TOKEN", "tok-from-the-environment")
	// One connection answers 12 of the 20 requests before their timeouts, at most.
	s := setup(t, fmt.Sprintf(`
duration: 100ms
timeout: 500ms
max_lag: 30s
traffic: {web: {rate: 200, arrivals: uniform}}
target:
  url: %s/{key}?t=${STUDY_TOKEN}
  connections: 1
  body: written-in-the-body
  reset: ["true", written-argument]
  env: {POOL: written-in-env}
expect: [{metric: availability, above: 90%%}]`, service.URL))
	s.Runner = runner.New(runner.Options{})
	options := CapacityOptions{Precision: 1, Load: Range{Low: 1, High: 2}, Only: []string{finding.Warm}}
	found, dir, err := Capacity(t.Context(), s, options)
	if err != nil {
		t.Fatal(err)
	}
	r := found.Searches[0]
	stalled := r.Limit == finding.Machine // a busy machine may not get the requests out
	if found.Verdict != verdict.Invalid || r.Limit != finding.Cap && !stalled {
		t.Errorf("verdict %s: %+v", found.Verdict, r)
	}
	if err := studyreport.Capacity(found).Save(dir); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{studyreport.Summary, "capacity.json"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || strings.Contains(string(text), "written-") || strings.Contains(string(text), "tok-from") {
			t.Errorf("%s holds a secret, or cannot be read (%v):\n%s", name, err, text)
		}
	}
}

func TestOnlyTheDefaultCapIsLifted(t *testing.T) {
	for written, want := range map[string]int{"": 60000, ", connections: 8": 8} {
		s := setup(t, "{duration: 1s, traffic: {t: {rate: 1}}, target: {url: 'http://127.0.0.1:1/{key}'"+written+"}}")
		s.Runner = runner.New(runner.Options{})
		b, err := newTrialRunner(t.Context(), s, &finding.Study{})
		if err != nil {
			t.Fatal(err)
		}
		b.liftDefaultCap()
		next, err := b.prepare(t.Context(), trial{builder: b.builder})
		if err != nil || next.Variants[0].Target.Connections != want {
			t.Errorf("with %q the next run is %+v, error %v", written, next, err)
		}
	}
}
