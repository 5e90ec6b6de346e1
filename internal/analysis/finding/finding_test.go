package finding

import (
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	if _, err := png.DecodeConfig(strings.NewReader(read(name + ".png"))); err != nil || !json.Valid([]byte(read(name+".json"))) {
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
	one, two := Level{1, "1x", 1000}, Level{2, "2x", 2000}
	probes := []Probe{{one, Run{Outcome: Met, Figures: Figures{Availability: new(1.0), P99: new(0.0)}}}, {two, Run{Outcome: Overloaded}}}
	c := &Capacity{Study: Study{Scenario: "<b>|sale"}, DangerZone: &Zone{0, 1000}, Searches: []Search{
		{Name: Drill, Question: "Cut short", Passes: &Point{Level: one, Met: 1}},
		{Name: Warm, Question: "Warm", Passes: &Point{Level: one, Met: 3}, Fails: &Point{Level: two}, Confirmed: true, Limit: Machine, Probes: probes},
		{Name: Recovery, Question: "Cold", Fails: &Point{Level: one, Missed: 2}, Limit: Service, Broke: []string{"expected p99"}},
	}}
	contains(t, saved(t, "capacity", c.Save), `\<b\>\|sale`,
		"| Cut short | 1,000/s (1x), unconfirmed | – | not known |",
		"| Warm | at least 1,000/s (1x) | – | this machine |",
		"| Cold | none found | 1,000/s (1x) | the service |",
		"Broke first, at 1x: expected p99.", "Danger zone: from 0 to 1,000")
}

func TestAblationShowsNoFiguresOfAnInvalidRun(t *testing.T) {
	run := func(o Outcome, peak float64) []Run {
		return []Run{{Outcome: o, Reasons: []string{"too many queries"}, Figures: Figures{DBPeak: &peak}}}
	}
	a := &Ablation{Mitigations: []string{"bloom", "mutex"}, Trials: []Trial{
		{[]string{"bloom", "mutex"}, run(Met, 0)}, {nil, append(run(Missed, 900), run(Missed, 910)...)}, {[]string{"bloom"}, run(Met, 0)}, {[]string{"mutex"}, run(Overloaded, 777)},
	}, Smallest: &Smallest{Mitigations: []string{"bloom"}, Confirmed: true, YAML: "mitigations: {bloom: true}\n"}}
	contains(t, saved(t, "ablation", a.Save), "| none | missed | 900 |", "| only mutex | invalid | no data |",
		"Without bloom: too many queries.", "```yaml\nmitigations: {bloom: true}\n```", "| DB peak/s |")
	a.PeakSeconds = 1.2
	contains(t, saved(t, "ablation", a.Save), "| DB/s, busiest 1.2s |")
}
