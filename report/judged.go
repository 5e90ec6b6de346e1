package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
)

// mostFaults keeps the table of a soak with hundreds of faults readable.
const mostFaults = 12

func (v *view) faults() section {
	t := &table{Columns: []column{
		{Title: "variant"},
		{Title: "fault"},
		{Title: "when", Numeric: true},
		{Title: "normal level", Numeric: true, Spare: 2},
		{Title: "harmed for", Numeric: true, Spare: 1},
		{Title: "requests lost", Numeric: true},
		{Title: "recovery"},
		{Title: "Redis back"},
	}}
	s := section{Title: "Faults", Table: t}
	s.Caption = "Lost requests are those not counted as available, from the ones waiting when a fault began " +
		"until the next fault or the run's end. The normal level is the availability before the fault. " +
		"Recovery runs from the fault's end until availability and latency are back to normal and stay there; " +
		"it is rounded up to an interval of " + format.Duration(v.Interval) + "."
	var overlaps, alreadyFailing bool
	for _, variant := range v.variants {
		if variant.shown == nil {
			continue
		}
		impacts := variant.shown.judged.Impacts
		if len(impacts) > mostFaults {
			s.Items = append(s.Items, fmt.Sprintf("%s: the %d costliest of %d faults are shown; result.json has all.", variant.Name, mostFaults, len(impacts)))
			impacts = slices.SortedStableFunc(slices.Values(impacts), func(a, b verdict.Impact) int { return cmp.Compare(b.Lost, a.Lost) })[:mostFaults]
		}
		for _, run := range variant.runs {
			s.Items = append(s.Items, v.inForceNotes(run)...)
		}
		for i, impact := range impacts {
			t.add(i == 0, v.label(variant.shown), impactCells(impact)...)
		}
		overlaps = overlaps || slices.ContainsFunc(impacts, func(i verdict.Impact) bool { return i.Overlaps })
		alreadyFailing = alreadyFailing || slices.ContainsFunc(impacts, func(i verdict.Impact) bool { return i.Service.AlreadyFailing })
	}
	if alreadyFailing {
		s.Items = append(s.Items, "* Requests were already failing, so the harm is not this fault's alone.")
	}
	if overlaps {
		s.Items = append(s.Items, "† A later fault began before recovery, and its harm is counted here too.")
	}
	return s
}

// inForceNotes warns of the faults that nothing is known to have lifted.
func (v *view) inForceNotes(run *runView) (notes []string) {
	for _, f := range run.Faults {
		if f.InForce {
			notes = append(notes, fmt.Sprintf("%s: the record breaks off during the fault “%s”. "+
				"Check that it is no longer in force.",
				v.label(run), faultName(f)))
		}
	}
	return notes
}

func impactCells(impact verdict.Impact) []cell {
	f, r := impact.Fault, impact.Service
	name, normal, below := cell{Text: faultName(f)}, format.NoData, format.NoData
	if r.State != verdict.NotMeasured {
		normal, below = format.Percent(r.Normal), format.Duration(r.Below)
	}
	if r.AlreadyFailing {
		name.Text += " *"
	}
	if impact.Overlaps {
		name.Text += " †"
	}
	if f.Error != "" {
		name = cell{name.Text + " (failed)", bad}
	}
	when := format.Span(f.At, f.Until)
	if f.InForce {
		when = "from " + format.Instant(f.At)
	}
	return []cell{
		name,
		{Text: when},
		{Text: normal},
		{Text: below},
		figureCell(impact.LostText()), recoveryCell(r), recoveryCell(impact.Redis),
	}
}

func recoveryCell(r verdict.Recovery) cell {
	switch {
	case r.State == verdict.NotRecovered || r.State == verdict.NotLifted:
		return cell{r.String(), bad}
	case r.State != verdict.Recovered || r.Below == 0:
		return cell{r.String(), muted}
	}
	return cell{Text: r.String()}
}

func (v *view) expectations() section {
	t := &table{Columns: []column{{Title: "variant"}, {Title: "result"}, {Title: "expected"}, {Title: "measured"}}}
	for _, variant := range v.variants {
		if variant.shown == nil {
			continue
		}
		checks := slices.DeleteFunc(slices.Clone(variant.shown.judged.Checks), func(c verdict.Check) bool { return c.Implied && c.Status != verdict.Missed })
		for i, c := range checks {
			status := cell{string(c.Status), map[verdict.Status]tone{verdict.Met: good, verdict.Missed: bad, verdict.NoData: warning}[c.Status]}
			t.add(i == 0, v.label(variant.shown), status, cell{Text: c.Wanted()}, cell{Text: c.Found})
		}
	}
	return section{Title: "Expectations", Table: t}
}
