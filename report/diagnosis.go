package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

var kindNames = map[diagnose.Kind]string{
	diagnose.Penetration: "absent keys (penetration)", diagnose.Breakdown: "hot-key stampede (breakdown)",
	diagnose.Avalanche: "mass expiry (avalanche)", diagnose.SlowRedis: "slow Redis",
	diagnose.Outage: "Redis outage", diagnose.Other: "other harm", diagnose.Undetermined: "cannot tell",
}

// diagnosis lists the episodes of harm in each variant's deciding run.
func (v *view) diagnosis() section {
	remedyTitle := "usual remedies"
	if v.Environment.KnowsMitigations() {
		remedyTitle = "mitigations that fit"
	}
	table := document.Table{Columns: []document.Column{
		v.variantColumn(true),
		{Title: "diagnosis"},
		{Title: "when", Numeric: true},
		{Title: "lost", Numeric: true},
		{Title: "slow", Numeric: true},
		{Title: "evidence", Below: true},
		{Title: remedyTitle},
	}}
	var slowLimits []string
	var missing, partial []record.Metric
	for _, variant := range v.variantsThatRan() {
		if variant.deciding.windows.whole().Count(record.Offered) == 0 {
			continue
		}
		name, d := v.label(variant.deciding), variant.deciding.diagnosis
		episodes := d.Episodes
		if len(episodes) > maxRowsPerVariant {
			table.Notes = append(table.Notes, costliestNote(name, len(episodes), "episodes"))
			episodes = slices.SortedStableFunc(slices.Values(episodes), func(a, b diagnose.Episode) int {
				return cmp.Or(cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.Slow, a.Slow))
			})[:maxRowsPerVariant]
		}
		for _, e := range episodes {
			table.Add(v.episodeRow(name, e, variant.Mitigations)...)
		}
		if len(episodes) == 0 {
			table.Add([]document.Span{document.Text(name), nothingFound(d), {}, {}, {}, {}, {}}...)
		} else if limit := format.Duration(d.SlowOver); !slices.Contains(slowLimits, limit) {
			slowLimits = append(slowLimits, limit)
		}
		missing = append(missing, d.Missing...)
		partial = append(partial, d.Partial...)
	}
	table.Notes = append(table.Notes, v.signalNotes(missing, partial)...)
	routine := len(kindsFound(v.variants...)) == 0
	return section{title: "Diagnosis", table: table, caption: v.diagnosisCaption(slowLimits), routine: routine}
}

func nothingFound(d diagnose.Diagnosis) document.Span {
	if len(d.Missing) > 0 || len(d.Partial) > 0 {
		return document.Muted.Text("nothing found in what was measured")
	}
	return document.Muted.Text("nothing found")
}

// signalNotes names the signals that the diagnosis had to do without, wholly or in part.
func (v *view) signalNotes(missing, partial []record.Metric) (notes []string) {
	names := func(metrics []record.Metric) string {
		return joinNames(slices.Compact(slices.Sorted(slices.Values(metrics))))
	}
	if len(missing) > 0 {
		note := "Not measured, so not every cause can be told: " + names(missing) + "."
		switch {
		case slices.Contains(missing, record.DBWaitTime):
			note += " proxies.database reads it from the wire."
		case !v.Environment.HasBuiltInCounters() && !v.TargetIsServe():
			note += " proxies.redis, if its traffic can be read, or target.metrics.series can supply them."
		}
		notes = append(notes, note)
	}
	if len(partial) > 0 {
		notes = append(notes, "Measured in only part of the run, so a cause may be missed: "+names(partial)+".")
	}
	return notes
}

// diagnosisCaption takes the latencies above which the episodes count a request as slow; none if there is no episode.
func (v *view) diagnosisCaption(slowLimits []string) string {
	caption := "Found from the measured signals alone, not from the scenario or its faults. " +
		"Stale answers and uneven shards are not diagnosed."
	if len(slowLimits) == 0 {
		return caption
	}
	caption += " Lost (failed, timed out, degraded or wrong) and slow (over " + strings.Join(slowLimits, " or ") +
		") are shares of the requests scheduled meanwhile, so episodes that overlap count the same ones."
	if v.Environment.KnowsMitigations() {
		return caption + " Mitigations that are on are left out."
	}
	return caption + " Remedies that the wire shows are left out; the service may have others already."
}

func (v *view) episodeRow(variant string, e diagnose.Episode, enabled []string) []document.Span {
	tone := document.Warning
	if lostOverATenth := e.Lost*10 > e.Offered; lostOverATenth {
		tone = document.Bad
	}
	evidence := slices.Clone(e.Evidence)
	if len(e.Suspects) > 0 {
		evidence = append(evidence, "That would fit: "+joinNames(e.Suspects)+".")
	}
	share := func(n int64) document.Span {
		return figureCell(format.Percent(float64(n) / float64(max(e.Offered, 1))))
	}
	return []document.Span{
		document.Text(variant), tone.Text(kindName(e.Kind)), document.Text(format.Span(e.From, e.Until)),
		share(e.Lost), share(e.Slow), document.Text(strings.Join(evidence, " ")), v.remedyCell(e, enabled),
	}
}

func (v *view) remedyCell(e diagnose.Episode, enabled []string) document.Span {
	if !v.Environment.KnowsMitigations() {
		var remedies []string
		for _, name := range e.Mitigations(nil) {
			remedies = append(remedies, diagnose.RemedyName(name))
		}
		return document.Text(joinNames(remedies))
	}
	remaining := e.Mitigations(enabled)
	if len(remaining) == 0 && len(e.Mitigations(nil)) > 0 {
		return document.Muted.Text("all are on")
	}
	return document.Text(joinNames(remaining))
}

func kindName(k diagnose.Kind) string { return cmp.Or(kindNames[k], string(k)) }

// kindsFound lists what was diagnosed in some variants, each once.
func kindsFound(variants ...*variantView) []diagnose.Kind {
	found := map[diagnose.Kind]bool{}
	for _, variant := range variants {
		for _, e := range variant.episodes() {
			found[e.Kind] = true
		}
	}
	return slices.DeleteFunc(diagnose.Kinds(), func(k diagnose.Kind) bool { return !found[k] })
}

func (v *variantView) episodes() []diagnose.Episode {
	if v.deciding == nil {
		return nil
	}
	return v.deciding.diagnosis.Episodes
}

// diagnosisSummary is the variant's diagnosis in a few words, or nothing.
func (v *variantView) diagnosisSummary() string {
	var names []string
	for _, k := range kindsFound(v) {
		names = append(names, kindName(k))
	}
	return joinNames(names)
}

// joinNames lists any kind of string, with commas.
func joinNames[T ~string](names []T) string {
	var texts []string
	for _, name := range names {
		texts = append(texts, string(name))
	}
	return strings.Join(texts, ", ")
}
