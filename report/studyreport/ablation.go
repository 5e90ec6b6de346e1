package studyreport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// Ablation reports what each mitigation is worth, in ablation.json and ablation.png.
func Ablation(a *finding.Ablation) Report {
	r := newReport("ablation", a, a.Study)
	title := fmt.Sprintf("What each mitigation is worth in %s, variant %s", a.Scenario, a.Variant)
	r.answer = document.Section{document.NewHeading(1, title), trialTable(a), document.NewList(trialCaption(a))}
	r.details = append(notes(a.Study), conclusion(a))
	r.appendix = document.Document{{document.NewHeading(2, "Runs"), runTable(a)}}
	r.plot = ablationPlot(a, title)
	return r
}

// A trialGroup is the trials that are read against one baseline, which comes first.
type trialGroup struct {
	title string
	rows  []trialRow
}

// A trialRow is the run that stands for a trial.
type trialRow struct {
	label string
	finding.Run
}

func trialGroups(a *finding.Ablation) []trialGroup {
	var alone, leftOut, smallest []trialRow
	add := func(rows *[]trialRow, label string, set []string) {
		if t := a.Trial(set); t != nil {
			*rows = append(*rows, trialRow{label, t.Representative()})
		}
	}
	add(&alone, "none", nil)
	add(&leftOut, "all", a.Mitigations)
	for _, name := range a.Mitigations {
		add(&alone, "only "+name, []string{name})
		add(&leftOut, "without "+name, finding.Without(a.Mitigations, name))
	}
	if a.Smallest != nil {
		add(&smallest, "smallest set", a.Smallest.Mitigations)
	}
	groups := []trialGroup{{"Each alone", alone}, {"Each left out", leftOut}, {"The smallest set", smallest}}
	return slices.DeleteFunc(groups, func(g trialGroup) bool { return len(g.rows) == 0 })
}

// A measurement is one figure of a run, in one column of the table and the plot.
type measurement struct {
	title  string
	isCost bool
	value  *float64
	text   string
}

// measurements lists what a mitigation buys, then what it costs.
func measurements(a *finding.Ablation, f finding.Figures) []measurement {
	peakTitle := "DB peak/s"
	if a.PeakSeconds != 0 {
		peakTitle = fmt.Sprintf("DB/s, busiest %gs", a.PeakSeconds)
	}
	peak := valueText(record.Number, f.DBPeak)
	if f.DBPeakPartial {
		peak = "at least " + peak
	}
	return []measurement{
		{peakTitle, false, f.DBPeak, peak},
		{"p99", false, f.P99, p99Text(f)},
		{"Errors", false, f.Errors, valueText(record.Share, f.Errors)},
		{"DB shed/s", true, f.DBShedPeak, valueText(record.Number, f.DBShedPeak)},
		{"DB CPU", true, f.DBCPU, valueText(record.Share, f.DBCPU)},
		{"Stale", true, f.Stale, valueText(record.Share, f.Stale)},
		{"Degraded", true, f.Degraded, valueText(record.Share, f.Degraded)},
		{"Redis", true, f.RedisMemory, valueText(record.Bytes, f.RedisMemory)},
		{"Process", true, f.ProcessMemory, valueText(record.Bytes, f.ProcessMemory)},
	}
}

func trialTable(a *finding.Ablation) document.Table {
	table := document.NewTable("Mitigations", "Expectations")
	for _, m := range measurements(a, finding.Figures{}) {
		table.Columns = append(table.Columns, document.Column{Title: m.title})
	}
	for _, group := range trialGroups(a) {
		for _, row := range group.rows {
			cells := []string{row.label, string(row.Outcome)}
			for _, m := range measurements(a, row.Figures) {
				cells = append(cells, m.text)
			}
			table.AddText(cells...)
		}
	}
	return table
}

func trialCaption(a *finding.Ablation) string {
	text := "Redis and Process are peak memory."
	if len(a.Streams) > 0 {
		text += " p99 is that of " + strings.Join(a.Streams, ", ") + "."
	}
	return text
}

func runTable(a *finding.Ablation) document.Table {
	table := document.NewTable("Mitigations", "Seed", "Outcome", "Why", "Record")
	for _, t := range a.Trials {
		for _, run := range t.Runs {
			why := strings.Join(run.Reasons, "; ")
			table.AddText(finding.List(t.Mitigations), fmt.Sprint(run.Seed), string(run.Outcome), why, run.Folder)
		}
	}
	return table
}

func ablationHeadline(a *finding.Ablation) string {
	switch {
	case a.Smallest == nil:
		return "No set was found that meets the expectations"
	case !a.Smallest.Confirmed:
		return "The smallest set so far, unconfirmed: " + finding.List(a.Smallest.Mitigations)
	}
	return "The smallest set found: " + finding.List(a.Smallest.Mitigations)
}

// conclusion gives the smallest set and why each member is needed, or else why not even all of them will do.
func conclusion(a *finding.Ablation) document.Section {
	heading := document.NewHeading(2, ablationHeadline(a))
	var items []string
	if a.Smallest == nil {
		if all := a.Trial(a.Mitigations); all != nil {
			for _, reason := range all.Representative().Reasons {
				items = append(items, "With all of them: "+reason+".")
			}
		}
		return document.Section{heading, document.NewList(items...)}
	}
	set := a.Smallest.Mitigations
	met := a.Trial(set).Count(finding.Met)
	items = append(items, fmt.Sprintf("Runs in which it met the expectations, each on its own seed: %d.", met))
	for _, name := range set {
		if t := a.MissedWithout(name); t != nil {
			items = append(items, fmt.Sprintf("Without %s: %s.", name, firstReason(t.Representative())))
		}
	}
	for _, t := range a.Trials {
		if len(t.Mitigations) == len(set) && t.Outcome() == finding.Met && !slices.Equal(t.Mitigations, set) {
			items = append(items, "As small, and not confirmed: "+finding.List(t.Mitigations)+".")
		}
	}
	return document.Section{heading, document.NewList(items...), document.Code{Language: "yaml", Text: a.Smallest.YAML}}
}
