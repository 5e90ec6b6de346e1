package study

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// fakeSearch is a search of loads whose runs come out as a function says.
func fakeSearch(outcome func(value float64, repeat int) finding.Outcome) *search {
	s := &search{Range: Range{Low: 0.03, High: 100}, precision: 0.05, repeats: 3, boundedByGenerator: true}
	s.probe = func(value float64, repeat int) (finding.Probe, error) {
		run := finding.Run{Outcome: outcome(value, repeat), Seed: uint64(repeat)}
		if run.Outcome != finding.Met {
			run.Reasons, run.Limit = []string{fmt.Sprint("broke at ", value)}, finding.Service
		}
		return finding.Probe{Level: finding.Level{Value: value, Text: s.text(value)}, Run: run}, nil
	}
	return s
}

func met(ok bool) finding.Outcome {
	if ok {
		return finding.Met
	}
	return finding.Missed
}

func upTo(limit float64) func(float64, int) finding.Outcome {
	return func(v float64, _ int) finding.Outcome { return met(v <= limit) }
}

func answer(t *testing.T, s *search, err error) finding.Search {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return s.result(true)
}

func TestBracketsAnyCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Float64Range(0.03, 99).Draw(t, "limit")
		s := fakeSearch(upTo(limit))
		if err := s.searchFrom(1); err != nil {
			t.Fatal(err)
		}
		r := s.result(true)
		if r.Passes.Value > limit || r.Fails.Value <= limit || r.Fails.Value > 1.05*r.Passes.Value {
			t.Fatalf("bracket %v to %v", r.Passes.Value, r.Fails.Value)
		}
		if r.Passes.Met != 3 || r.Fails.Missed != 2 || r.Limit != finding.Service || len(r.Probes) > 15 {
			t.Fatalf("%+v and %+v after %d probes, limit %s", r.Passes, r.Fails, len(r.Probes), r.Limit)
		}
		if want := fmt.Sprint("broke at ", r.Fails.Value); !slices.Equal(r.Broke, []string{want}) {
			t.Fatalf("broke: %v", r.Broke)
		}
	})
}

func TestAnyOutcomesEndInAnAnswerThatNeverMissed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		outcomes := rapid.SampledFrom([]finding.Outcome{
			finding.Met, finding.Met, finding.Met, finding.Missed, finding.Overloaded,
		})
		s := fakeSearch(func(float64, int) finding.Outcome { return outcomes.Draw(t, "outcome") })
		s.repeats = rapid.IntRange(1, 4).Draw(t, "repeats")
		var err error
		if rapid.Bool().Draw(t, "from the ends") {
			s.boundedByGenerator = false
			err = s.searchFromEnds(false)
		} else {
			err = s.searchFrom(1)
		}
		if r := s.result(err == nil); r.Confirmed && (r.Passes.Missed > 0 || r.Passes.Met < s.repeats) {
			t.Fatalf("confirmed %+v", r.Passes)
		}
	})
}

func TestEndsOfTheRange(t *testing.T) {
	s := fakeSearch(upTo(1000))
	r := answer(t, s, s.searchFrom(1))
	if r.Passes.Value != 100 || r.Passes.Met != 3 || r.Fails != nil || r.Limit != finding.Range {
		t.Errorf("when all pass: %+v", r)
	}
	s = fakeSearch(upTo(0))
	if r := answer(t, s, s.searchFrom(1)); r.Passes != nil || r.Confirmed || r.Fails.Value != 0.03 {
		t.Errorf("when none passes: %+v", r)
	}
}

func TestAHiccupDoesNotCapTheAnswer(t *testing.T) {
	s := fakeSearch(func(v float64, repeat int) finding.Outcome { return met(v <= 7 && (v != 2 || repeat > 0)) })
	r := answer(t, s, s.searchFrom(1))
	notes := s.contradictions(r)
	if r.Passes.Value < 6.6 || len(notes) != 1 || !strings.Contains(notes[0], "a run at 2 failed") {
		t.Errorf("answer %v, notes %q", r.Passes.Value, notes)
	}
}

func TestAFailedRepeatLowersTheAnswer(t *testing.T) {
	s := fakeSearch(func(v float64, repeat int) finding.Outcome { return met(v <= 5 || v <= 7 && repeat == 0) })
	r := answer(t, s, s.searchFrom(1))
	if r.Passes.Value > 5 || r.Passes.Value < 4.7 || len(s.contradictions(r)) == 0 {
		t.Errorf("answer %v, notes %q", r.Passes.Value, s.contradictions(r))
	}
}

func TestAnOverloadedGeneratorIsNotTheServicesLimit(t *testing.T) {
	s := fakeSearch(func(v float64, _ int) finding.Outcome {
		if v > 3 {
			return finding.Overloaded
		}
		return finding.Met
	})
	r := answer(t, s, s.searchFrom(1))
	if r.Limit != finding.Machine || r.Broke != nil || r.Fails.Missed != 0 || r.Passes.Value < 2.85 {
		t.Errorf("%+v", r)
	}
}

func TestAnInvalidRunIsRetriedOnce(t *testing.T) {
	runs := 0
	s := fakeSearch(func(v float64, _ int) finding.Outcome {
		runs++
		if runs%2 == 1 {
			return finding.Invalid
		}
		return met(v <= 3)
	})
	r := answer(t, s, s.searchFrom(1))
	if r.Passes.Value < 2.85 || r.Passes.Met != 3 || r.Probes[0].Seed != r.Probes[1].Seed {
		t.Errorf("%+v", r)
	}

	s = fakeSearch(func(v float64, _ int) finding.Outcome {
		if v > 2 {
			return finding.Invalid
		}
		return finding.Met
	})
	err := s.searchFrom(1)
	r = s.result(false)
	if err == nil || len(r.Probes) != 4 || r.Passes.Value != 2 || r.Fails != nil || r.Confirmed || r.Limit != "" {
		t.Errorf("error %v, %+v", err, r)
	}
}

func TestAnInterruptKeepsTheBracket(t *testing.T) {
	s, stop := fakeSearch(upTo(3)), errors.New("interrupted")
	probe := s.probe
	s.probe = func(v float64, repeat int) (finding.Probe, error) {
		if len(s.probes) == 3 {
			return finding.Probe{}, stop
		}
		return probe(v, repeat)
	}
	err := s.searchFrom(1)
	if r := s.result(false); !errors.Is(err, stop) || r.Passes.Value != 2 || r.Fails.Value != 4 || r.Confirmed {
		t.Errorf("error %v, %+v", err, r)
	}
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		span, find    string
		from, until   float64 // what passes
		passes, fails string
	}{
		{"1..64", "", 12, 1e9, "12", "11"},
		{"1..64", "", 0, 12, "12", "13"},
		{"0..64", "", 1, 1e9, "1", "0"},
		{"1..64", "", 0, 1e9, "1", ""},
		{"1..64", "most", 0, 1e9, "64", ""},
		{"1..64", "least", 0, 12, "1", ""},
		{"1..64", "", 5, 12, "5", "4"},
		{"1..64", "most", 5, 12, "12", "13"},
		{"1..64", "", 99, 99, "", "64"},
		{"0%..40%", "", 0.1, 1, "10%", "9.58%"},
		{"0%..40%", "", 1e-9, 1, "0.313%", "0%"},
		{"10ms..1s", "", 0, 0.1, "100ms", "103ms"},
	} {
		s := fakeSearch(func(v float64, _ int) finding.Outcome { return met(v >= c.from && v <= c.until) })
		s.Range, _ = ParseRange(c.span)
		s.lowerIsHarder, s.boundedByGenerator = c.find != "most", false
		r := answer(t, s, s.searchFromEnds(c.find != ""))
		text := func(p *finding.Point) string {
			if p == nil {
				return ""
			}
			return p.Text
		}
		if text(r.Passes) != c.passes || text(r.Fails) != c.fails {
			t.Errorf("%+v: passes %q, fails %q", c, text(r.Passes), text(r.Fails))
		}
	}
}

func TestParseRange(t *testing.T) {
	for text, middle := range map[string]string{
		"1..10": "3", "1.0..10": "3.16", "1k..1.6M": "40000", "1ms..1s": "31.6ms",
		"0..20%": "10%", "1KB..100KB": "10KB", "100/s..400/s": "200",
	} {
		s, err := ParseRange(text)
		if v, _ := s.midpoint(s.Low, s.High, 0.05); err != nil || s.text(v) != middle {
			t.Errorf("%s: middle %s, error %v", text, s.text(v), err)
		}
	}
	for text, want := range map[string]string{
		"5": "LOW..HIGH", "1...5": "LOW..HIGH", "9..2": "not less", "1..5s": "same unit",
		"a..b": `"a" is not`, "-1..4": `"-1" is not`, "1..": `"" is not`,
	} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
