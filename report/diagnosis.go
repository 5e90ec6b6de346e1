package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// mostEpisodes keeps the table of a soak readable.
const mostEpisodes = 12

func (v *view) diagnosis() section {
	t := &table{Columns: []column{
		{Title: "variant"},
		{Title: "diagnosis"},
		{Title: "when", Numeric: true},
		{Title: "lost", Numeric: true},
		{Title: "slow", Numeric: true},
		{Title: "evidence", Below: true},
		{Title: "mitigations that fit"},
	}}
	if v.OwnService() {
		t.Columns[len(t.Columns)-1].Title = "usual remedies"
	}
	s := section{Title: "Diagnosis", Table: t, Routine: len(kinds(v.variants...)) == 0}
	var limits []string
	var missing, partial []record.Metric
	for _, variant := range v.variants {
		if variant.shown == nil || variant.shown.windows.all(0).Count(record.Offered) == 0 {
			continue
		}
		name, d := v.label(variant.shown), variant.shown.diagnosis
		episodes := d.Episodes
		if len(episodes) > mostEpisodes {
			s.Items = append(s.Items, fmt.Sprintf("%s: the %d costliest of %d episodes are shown; result.json has all.", name, mostEpisodes, len(episodes)))
			episodes = slices.SortedStableFunc(slices.Values(episodes), func(a, b diagnose.Episode) int {
				return cmp.Or(cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.Slow, a.Slow))
			})[:mostEpisodes]
		}
		for i, e := range episodes {
			t.add(i == 0, name, v.episodeCells(e, variant.Mitigations)...)
		}
		if len(episodes) == 0 {
			t.add(true, name, cell{nothingFound(d), muted}, cell{}, cell{}, cell{}, cell{}, cell{})
		} else if limit := format.Duration(d.SlowOver); !slices.Contains(limits, limit) {
			limits = append(limits, limit)
		}
		missing = append(missing, d.Missing...)
		partial = append(partial, d.Partial...)
	}
	slices.Sort(missing)
	if len(missing) > 0 {
		note := "Not measured, so not every cause can be told: " + join(slices.Compact(missing), ", ") + "."
		if v.OwnService() && !v.served() {
			note += " target.metrics.series can supply them."
		}
		s.Items = append(s.Items, note)
	}
	slices.Sort(partial)
	if len(partial) > 0 {
		s.Items = append(s.Items, "Measured in only part of the run, so a cause may be missed: "+
			join(slices.Compact(partial), ", ")+".")
	}
	s.Caption = "Found from the measured signals alone, not from the scenario or its faults. Stale answers and uneven shards are not diagnosed."
	if len(limits) > 0 {
		s.Caption += " Lost (failed, timed out, degraded or wrong) " +
			"and slow (over " + strings.Join(limits, " or ") + ") " +
			"are shares of the requests scheduled meanwhile, so episodes that overlap count the same ones."
		if v.OwnService() {
			s.Caption += " The service may have some of the remedies already."
		} else {
			s.Caption += " Mitigations that are on are left out."
		}
	}
	return s
}

func nothingFound(d diagnose.Diagnosis) string {
	if len(d.Missing) > 0 || len(d.Partial) > 0 {
		return "nothing found in what was measured"
	}
	return "nothing found"
}

// remedies describes mitigations for a service that lacks the reference service's settings.
func remedies(mitigations []string) string {
	words := map[string]string{
		"bloom": "Bloom filter", "id_check": "ID validation", "null_cache": "negative caching",
		"singleflight": "request coalescing", "mutex": "rebuild lock", "logical_expiry": "stale-while-revalidate",
		"early_refresh": "early refresh", "ttl_jitter": "TTL jitter", "db_limit": "database rate limit",
		"local_cache": "in-process cache", "breaker": "circuit breaker", "warmup": "warm-up",
	}
	var names []string
	for _, name := range mitigations {
		names = append(names, cmp.Or(words[name], name))
	}
	return strings.Join(names, ", ")
}

func join[T ~string](names []T, separator string) string {
	var texts []string
	for _, name := range names {
		texts = append(texts, string(name))
	}
	return strings.Join(texts, separator)
}

func kindName(k diagnose.Kind) string {
	return cmp.Or(map[diagnose.Kind]string{diagnose.Outage: "Redis outage", diagnose.Other: "other harm", diagnose.Undetermined: "cannot tell"}[k], string(k))
}

func (v *view) episodeCells(e diagnose.Episode, on []string) []cell {
	name, evidence := cell{kindName(e.Kind), warning}, e.Evidence
	if e.Lost*10 > e.Offered {
		name.Tone = bad
	}
	if len(e.Suspects) > 0 {
		evidence = append(slices.Clone(evidence), "That would fit: "+join(e.Suspects, ", ")+".")
	}
	fits := cell{Text: strings.Join(e.Mitigations(on), ", ")}
	if v.OwnService() {
		fits.Text = remedies(e.Mitigations(nil))
	}
	if fits.Text == "" && len(e.Mitigations(nil)) > 0 {
		fits = cell{"all are on", muted}
	}
	share := func(n int64) cell { return figureCell(format.Percent(float64(n) / float64(max(e.Offered, 1)))) }
	return []cell{name, {Text: format.Span(e.From, e.Until)}, share(e.Lost), share(e.Slow), {Text: strings.Join(evidence, " ")}, fits}
}

// kinds lists what was found in some variants, each once.
func kinds(variants ...*variantView) []diagnose.Kind {
	return slices.DeleteFunc(diagnose.Kinds(), func(k diagnose.Kind) bool {
		return !slices.ContainsFunc(variants, func(v *variantView) bool {
			return v.shown != nil && slices.ContainsFunc(v.shown.diagnosis.Episodes, func(e diagnose.Episode) bool { return e.Kind == k })
		})
	})
}

// found is the variant's diagnosis in a few words, or nothing.
func (v *variantView) found() string {
	var names []string
	for _, k := range kinds(v) {
		names = append(names, kindName(k))
	}
	return strings.Join(names, ", ")
}

// diagnosisRows gives each kind that was found a lane, so that overlaps show.
func (v *view) diagnosisRows() []chart.Row {
	lanes := kinds(v.variants...)
	if len(lanes) == 0 {
		return nil
	}
	row := chart.Row{Title: "Diagnosis", Height: 14 * float64(len(lanes)), Y: chart.Axis{Max: float64(len(lanes)), Exact: true}}
	middle := func(k diagnose.Kind) float64 { return float64(len(lanes)-slices.Index(lanes, k)) - 0.5 }
	for _, k := range lanes {
		row.Y.Ticks = append(row.Y.Ticks, plot.Tick{Value: middle(k), Label: kindName(k)})
	}
	for _, variant := range v.variants {
		var panel chart.Panel
		if variant.shown != nil {
			// With no episode there are no bars, which is not the same as no data.
			bars := &plotter.Polygon{Color: chart.Tint(chart.Ink, 0.75)}
			for _, e := range variant.shown.diagnosis.Episodes {
				left, y := e.From.Seconds(), middle(e.Kind)
				right := max(e.Until.Seconds(), left+v.Duration.Seconds()/200)
				bars.XYs = append(bars.XYs, plotter.XYs{{X: left, Y: y - 0.35}, {X: right, Y: y - 0.35}, {X: right, Y: y + 0.35}, {X: left, Y: y + 0.35}})
			}
			panel.Extra = []plot.Plotter{bars}
		}
		row.Panels = append(row.Panels, panel)
	}
	return []chart.Row{row}
}
