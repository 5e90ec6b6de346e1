package studyreport

import (
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// saved returns the summary, having checked that the other files are sound.
func saved(t *testing.T, name string, save func(dir string) error) string {
	t.Helper()
	dir := t.TempDir()
	if err := save(dir); err != nil {
		t.Fatal(err)
	}
	read := func(file string) string {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	_, err := png.DecodeConfig(strings.NewReader(read(name + ".png")))
	if err != nil || !json.Valid([]byte(read(name+".json"))) {
		t.Errorf("the plot or the JSON is broken: %v", err)
	}
	return read(Summary)
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestCapacityClaimsNoMoreThanWasShown(t *testing.T) {
	one, two := finding.Level{Value: 1, Text: "1x", Rate: 1000}, finding.Level{Value: 2, Text: "2x", Rate: 2000}
	met := finding.Run{Outcome: finding.Met, Figures: finding.Figures{Availability: new(1.0), P99: new(0.0)}}
	probes := []finding.Probe{{Level: one, Run: met}, {Level: two, Run: finding.Run{Outcome: finding.Overloaded}}}
	c := &finding.Capacity{Study: finding.Study{Scenario: "<b>|sale"}, DangerZone: &finding.Zone{Until: 1000}}
	c.Searches = []finding.Search{
		{Name: finding.Drill, Question: "Cut short", Passes: &finding.Point{Level: one, Met: 1}},
		{
			Name: finding.Warm, Question: "Warm", Passes: &finding.Point{Level: one, Met: 3}, Fails: &finding.Point{Level: two},
			Confirmed: true, Limit: finding.Machine, Probes: probes,
		},
		{
			Name: finding.Recovery, Question: "Cold", Fails: &finding.Point{Level: one, Missed: 2},
			Limit: finding.Service, Broke: []string{"expected p99"},
		},
	}
	contains(t, saved(t, "capacity", Capacity(c).Save), `\<b\>\|sale`,
		"| Cut short | 1,000/s (1x), unconfirmed | – | not known |",
		"| Warm | at least 1,000/s (1x) | – | this machine |",
		"| Cold | none found | 1,000/s (1x) | the service |",
		"Broke first, at 1x: expected p99.", "Danger zone: from 0 to 1,000")
}

func TestAblationShowsNoFiguresOfAnInvalidRun(t *testing.T) {
	run := func(o finding.Outcome, peak float64) []finding.Run {
		return []finding.Run{{Outcome: o, Reasons: []string{"too many queries"}, Figures: finding.Figures{DBPeak: &peak}}}
	}
	a := &finding.Ablation{Mitigations: []string{"bloom", "mutex"}, Trials: []finding.Trial{
		{Mitigations: []string{"bloom", "mutex"}, Runs: run(finding.Met, 0)},
		{Runs: append(run(finding.Missed, 900), run(finding.Missed, 910)...)},
		{Mitigations: []string{"bloom"}, Runs: run(finding.Met, 0)},
		{Mitigations: []string{"mutex"}, Runs: run(finding.Overloaded, 777)},
	}}
	a.Smallest = &finding.Smallest{Mitigations: []string{"bloom"}, Confirmed: true, YAML: "mitigations: {bloom: true}\n"}
	contains(t, saved(t, "ablation", Ablation(a).Save), "| none | missed | 900 |", "| only mutex | invalid | no data |",
		"Without bloom: too many queries.", "```yaml\nmitigations: {bloom: true}\n```", "| DB peak/s |")
	a.PeakSeconds = 1.2
	contains(t, saved(t, "ablation", Ablation(a).Save), "| DB/s, busiest 1.2s |")
}
