package auditreport

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/report/document"
)

var (
	failed = finding.Check{
		Name: "stampede", Title: "Hot-key stampede", Status: finding.Fail, Scenario: "stampede.yaml",
		Evidence: "One expiry of your hottest key ran 87 identical queries.", Reference: "target/cache/mutex.go",
		Fix: "Let one request rebuild the key, and have the others wait for it.",
		Plot: &finding.Plot{
			Title: "Queries", X: finding.InSeconds, Y: finding.InCounts, Events: []finding.Event{{Label: "held", Until: 2}},
			Series: []finding.Series{
				{Name: "one key", Harmful: true, Steps: true, Points: []finding.PlotPoint{{}, {X: 1, Y: 87}}},
				{Name: "others", Points: []finding.PlotPoint{{X: 1, Y: 1}}},
			},
		},
	}
	accepted = finding.Check{
		Name: "same_ttl", Title: "Mass expiry", Status: finding.Fail, Evidence: "All last 60 s.", Accepted: true,
	}
	passed  = finding.Check{Name: "redis_down", Title: "Outage", Status: finding.Pass, Evidence: "None failed."}
	fixed   = finding.Check{Name: "cold_start", Title: "Empty cache", Status: finding.Pass, Accepted: true}
	unsure  = finding.Check{Name: "stale_fill", Title: "Old value", Status: finding.Unknown, Evidence: "Give --write."}
	skipped = finding.Check{Name: "db_slow", Title: "Slow", Status: finding.Unknown, Evidence: "Give --db.", Skipped: true}
)

func cardOf(checks ...finding.Check) Card {
	found := finding.Audit{Checks: checks}
	found.Scenario, found.Verdict, found.Seconds = "shop", finding.VerdictOf(checks), 95
	found.Environment.Service = "http://shop/{key}"
	return New(found, fstest.MapFS{"mutex.go": {Data: []byte("package cache")}})
}

func TestText(t *testing.T) {
	alsoSkipped := skipped
	alsoSkipped.Name, alsoSkipped.Title = "db_flood", "Flood"
	const want = `FAIL 2 of 7 checks failed (1 accepted), 3 unknown
http://shop/{key} · took 95 s

FAIL stampede · Hot-key stampede
  One expiry of your hottest key ran 87 identical
  queries.
  Fix    Let one request rebuild the key, and have
         the others wait for it.
  Rerun  cachedrill run 'Sam'\''s results/stampede.yaml'

accepted same_ttl · Mass expiry
  All last 60 s.

pass     redis_down  Outage
pass     cold_start  Empty cache
unknown  db_slow     Slow
unknown  db_flood    Flood
  Each of these 2: Give --db.
unknown  stale_fill  Old value
  Give --write.

notes
  - Accepted, but now passing: cold_start. Stop
    accepting what is fixed, so that a relapse
    fails.
`
	card := cardOf(accepted, failed, passed, skipped, unsure, alsoSkipped, fixed)
	if got := card.Text("Sam's results", document.Terminal{Width: 50}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestJUnitIsGreenOnlyIfTheAuditIs(t *testing.T) {
	stopped, interrupted := cardOf(passed), cardOf(passed)
	stopped.Stopped, stopped.Verdict = "the service exited", verdict.Invalid
	interrupted.Verdict = verdict.Interrupted
	for name, test := range map[string]struct {
		card Card
		want string
	}{
		"a pass":         {cardOf(passed, fixed, accepted, skipped), `tests="4" failures="0" errors="0" skipped="2"`},
		"a failure":      {cardOf(passed, failed), `tests="2" failures="1" errors="0" skipped="0"`},
		"an unknown":     {cardOf(passed, unsure), `tests="2" failures="0" errors="1" skipped="0"`},
		"all skipped":    {cardOf(skipped), `tests="2" failures="0" errors="1" skipped="1"`},
		"an early stop":  {stopped, `tests="2" failures="0" errors="1" skipped="0"`},
		"an interrupted": {interrupted, `tests="2" failures="0" errors="1" skipped="0"`},
	} {
		if got := string(testenv.Must(test.card.junit())); !strings.Contains(got, test.want) {
			t.Errorf("%s: want %s in\n%s", name, test.want, got)
		}
	}
}

func TestTheFolderHoldsWhatItsReportsLinkTo(t *testing.T) {
	dir := t.TempDir()
	card := cardOf(failed, passed)
	card.Stopped = "<script>"
	testenv.NoError(t, card.Write(dir))
	for file, wants := range map[string][]string{
		"report.html":  {`<a href="mutex.go.txt">`, `src="data:image/svg`, "None failed.", "Stopped: &lt;script&gt;"},
		"summary.md":   {"](mutex.go.txt)", "](stampede.png)", "`cachedrill run stampede.yaml`"},
		"mutex.go.txt": {"package cache"},
		"stampede.png": {"PNG"},
	} {
		text := string(testenv.Must(os.ReadFile(filepath.Join(dir, file))))
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %s", file, want)
			}
		}
	}
	again := New(testenv.Must(Read(dir)), card.sources)
	if string(testenv.Must(again.page())) != string(testenv.Must(card.page())) {
		t.Error("the page that is redrawn from audit.json differs")
	}
}

func TestReadRefusesANameThatLeavesTheFolder(t *testing.T) {
	dir := t.TempDir()
	const found = `{"verdict": "fail", "checks": [{"name": "../other", "status": "fail"}]}`
	testenv.NoError(t, os.WriteFile(filepath.Join(dir, JSON), []byte(found), 0o644))
	if _, err := Read(dir); err == nil {
		t.Error("it was read")
	}
}

func TestALongCardEndsWithItsFailures(t *testing.T) {
	checks := slices.Repeat([]finding.Check{failed}, 10)
	checks[0].Name = "first"
	text := cardOf(checks...).Text("out", document.Terminal{Width: 50})
	_, end, _ := strings.Cut(text, "\nFAIL 10 of 10 checks failed\n")
	if !strings.Contains(end, "first") {
		t.Errorf("the card is:\n%s", text)
	}
}
