package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// maxRowsPerVariant keeps the tables of a soak with hundreds of faults or episodes readable.
const maxRowsPerVariant = 12

// faults gives the impact of each fault in each variant's deciding run.
func (v *view) faults() section {
	table := document.Table{Columns: []document.Column{
		v.variantColumn(true),
		{Title: "fault"},
		{Title: "when", Numeric: true},
		{Title: "normal level", Numeric: true, DropOrder: 2},
		{Title: "harmed for", Numeric: true, DropOrder: 1},
		{Title: "requests lost", Numeric: true},
		{Title: "recovery"},
		{Title: "Redis back", Optional: true},
	}}
	var anyOverlaps, anyAlreadyFailing bool
	for _, variant := range v.variantsThatRan() {
		impacts := variant.deciding.judged.Impacts
		if len(impacts) > maxRowsPerVariant {
			table.Notes = append(table.Notes, costliestNote(variant.Name, len(impacts), "faults"))
			byCost := func(a, b verdict.Impact) int { return cmp.Compare(b.Lost, a.Lost) }
			impacts = slices.SortedStableFunc(slices.Values(impacts), byCost)[:maxRowsPerVariant]
		}
		for _, run := range variant.runs {
			table.Notes = append(table.Notes, v.inForceNotes(run)...)
		}
		for _, impact := range impacts {
			table.Add(impactRow(v.label(variant.deciding), impact)...)
			anyOverlaps = anyOverlaps || impact.Overlaps
			anyAlreadyFailing = anyAlreadyFailing || impact.Service.AlreadyFailing
		}
	}
	if anyAlreadyFailing {
		table.Notes = append(table.Notes, "* Requests were already failing, so the harm is not this fault's alone.")
	}
	if anyOverlaps {
		table.Notes = append(table.Notes, "† A later fault began before recovery, and its harm is counted here too.")
	}
	caption := "Lost requests are those not counted as available, from the ones waiting when a fault began " +
		"until the next fault or the run's end. The normal level is the availability before the fault. " +
		"Recovery runs from the fault's end until availability and latency are back to normal and stay there; " +
		"it is rounded up to an interval of " + format.Duration(v.Interval) + "."
	return section{title: "Faults", table: table, caption: caption}
}

func costliestNote(variant string, all int, things string) string {
	return fmt.Sprintf("%s: the %d costliest of %d %s are shown; result.json has all.",
		variant, maxRowsPerVariant, all, things)
}

func faultName(f record.Fault) string { return cmp.Or(f.Label, f.Name, f.Kind) }

// inForceNotes warns of the faults that nothing is known to have lifted.
func (v *view) inForceNotes(run *runView) (notes []string) {
	const warning = "%s: the record breaks off during the fault “%s”. Check that it is no longer in force."
	for _, f := range run.Faults {
		if f.InForce {
			notes = append(notes, fmt.Sprintf(warning, v.label(run), faultName(f)))
		}
	}
	return notes
}

func impactRow(variant string, impact verdict.Impact) []document.Span {
	fault, service := impact.Fault, impact.Service
	name := document.Text(faultName(fault))
	if service.AlreadyFailing {
		name.Text += " *"
	}
	if impact.Overlaps {
		name.Text += " †"
	}
	if fault.Error != "" {
		name = document.Bad.Text(name.Text + " (failed)")
	}
	when := format.Span(fault.At, fault.Until)
	if fault.InForce {
		when = "from " + format.Instant(fault.At)
	}
	normal, harmedFor := format.NoData, format.NoData
	if service.State != verdict.NotMeasured {
		normal, harmedFor = format.Percent(service.Normal), format.Duration(service.Below)
	}
	return []document.Span{
		document.Text(variant), name, document.Text(when), document.Text(normal), document.Text(harmedFor),
		figureCell(impact.LostText()), recoveryCell(service), recoveryCell(impact.Redis),
	}
}

func recoveryCell(r verdict.Recovery) document.Span {
	switch {
	case r.State == verdict.NotRecovered || r.State == verdict.NotLifted:
		return document.Bad.Text(r.String())
	case r.State != verdict.Recovered || r.Below == 0:
		return document.Muted.Text(r.String())
	}
	return document.Text(r.String())
}
