package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

const mostReasons = 12 // shown for a variant

// An opening is what every output says first, or last on a terminal.
type opening struct {
	Scenario, Description string
	Verdict               cell
	Meaning               string
	Reasons               []string
	Variants              []variantVerdict
	// VerdictSaysAll is for a single run whose headline would only repeat the verdict.
	VerdictSaysAll bool
}

type variantVerdict struct {
	Name     string
	Headline cell
	Found    string // the diagnosis
	Failures string // their leading cause
	Reasons  []string
}

func (v *view) opening() opening {
	o := opening{
		Scenario: v.Scenario, Description: v.Description, Reasons: v.result.Reasons,
		Verdict: cell{strings.ToUpper(string(v.result.Verdict)), toneOf(v.result.Verdict)},
		Meaning: v.meaning(),
	}
	if len(v.variants) == 1 && len(v.runs) == 1 {
		only := v.runs[0].judged
		o.VerdictSaysAll = only.Verdict == v.result.Verdict && !only.Harmed
	}
	for _, variant := range v.variants {
		said := variantVerdict{Name: variant.Name, Headline: cell{variant.headline(), variant.tone()}, Found: variant.found()}
		for _, run := range variant.runs {
			for _, reason := range run.judged.Reasons {
				if v.Repeats > 1 {
					reason = fmt.Sprintf("repeat %d: %s", run.Repeat, reason)
				}
				said.Reasons = append(said.Reasons, reason)
			}
		}
		// A reason may have named the cause already, in its own words but with the same counts.
		cause := v.leadingCause(variant.windows.all(0))
		counts := cause[strings.LastIndex(cause, "(")+1:]
		namesCause := func(reason string) bool { return strings.HasSuffix(reason, "("+counts) }
		if !slices.ContainsFunc(said.Reasons, namesCause) {
			said.Failures = v.failureLine(variant.windows.all(0), variant.runs...)
		}
		if len(said.Reasons) > mostReasons {
			said.Reasons = append(said.Reasons[:mostReasons], fmt.Sprintf("and %d more, in result.json", len(said.Reasons)-mostReasons))
		}
		o.Variants = append(o.Variants, said)
	}
	return o
}

// meaning says what the verdict of the whole result comes to.
func (v *view) meaning() string {
	switch v.result.Verdict {
	case verdict.Fail:
		return "the service did not do what was expected"
	case verdict.Invalid:
		return "this run proves nothing"
	case verdict.Interrupted:
		return "these figures are partial"
	}
	var unjudged []*record.Window
	for _, run := range v.runs {
		if run.judged.Verdict == verdict.NotJudged {
			unjudged = append(unjudged, run.windows.all(0))
		}
	}
	switch {
	case v.Shard.Count > 1:
		return "this shard is valid; expectations are judged after merge"
	case v.result.Verdict == verdict.NotJudged:
		return "no expectations were set; availability was " + format.Of(record.Join(unjudged...), record.Availability)
	case len(unjudged) > 0:
		return "every expectation was met; variants that have none were not judged"
	}
	return "every expectation was met"
}

// setting is the conditions of the run, in one line.
func (v *view) setting() string {
	e := v.Environment
	parts := []string{"over HTTP"}
	if !v.OwnService() {
		parts = []string{e.Link + " link", "Redis " + e.Redis, "database " + e.DB}
	}
	if !v.OwnService() || e.Scale != 1 {
		parts = append(parts, fmt.Sprintf("scale %g", e.Scale))
	}
	parts = append(parts, fmt.Sprint("seed ", v.Seed))
	if v.Shard.Count > 1 {
		parts = append(parts, fmt.Sprintf("shard %d of %d", v.Shard.Index, v.Shard.Count))
	}
	return strings.Join(parts, " · ")
}

// notes lists each note once, with the variants it is about unless that is all.
func (v *view) notes() []string {
	var order []string
	about, ran := map[string][]string{}, 0
	for _, variant := range v.variants {
		ran += min(len(variant.runs), 1)
		for _, run := range variant.runs {
			for _, note := range run.Notes {
				if about[note] == nil {
					order = append(order, note)
				}
				about[note] = slices.Compact(append(about[note], variant.Name))
			}
		}
	}
	for i, note := range order {
		if len(about[note]) < ran {
			order[i] = strings.Join(about[note], ", ") + ": " + note
		}
	}
	return slices.Concat(v.result.Notes, v.Notes, order)
}

// background is what a reader needs in order to trust, or repeat, the figures.
func (v *view) background() []section {
	return filled(v.byStreamAndPhase(), v.variantSettings(), v.conditions())
}

func lagCell(variant *variantView) cell {
	lag := variant.windows.all(0).Lag()
	if lag.IsZero() {
		return figureCell(format.NoData)
	}
	return figureCell(format.Duration(lag.Percentile(99)))
}

// variantSettings describes the reference service. Of a user's, the record
// knows neither the mitigations nor the servers.
func (v *view) variantSettings() section {
	if v.OwnService() {
		t := &table{Columns: []column{{Title: "variant"}, {Title: "generator lag p99"}}}
		for _, variant := range v.variants {
			t.add(true, variant.Name, lagCell(variant))
		}
		return section{Title: "Variants", Table: t}
	}
	t := &table{Columns: []column{{Title: "variant"}, {Title: "mitigations"}, {Title: "Redis"}, {Title: "database"}, {Title: "generator lag p99", Numeric: true}}}
	s := section{Title: "Variants", Table: t}
	for _, variant := range v.variants {
		mitigations, database := cmp.Or(strings.Join(variant.Mitigations, ", "), "none"), "not modelled"
		if capacity := variant.DBCapacity(); capacity > 0 {
			database = fmt.Sprintf("%d connections ÷ %s = %s/s", variant.DBConnections, format.Duration(variant.DBQueryTime), format.Number(capacity))
			s.Caption = "The database is modelled: each query is real, and holds a connection for the query time, so it saturates by queueing. " +
				"Lock and CPU contention are not modelled; busy connections stand in for its CPU."
		} else if variant.DBConnections > 0 {
			database = fmt.Sprintf("%d connections to the bare server", variant.DBConnections)
		}
		t.add(true, variant.Name, cell{Text: mitigations}, cell{Text: cmp.Or(variant.Topology, v.Environment.Redis)},
			cell{Text: database}, lagCell(variant))
	}
	return s
}

func (v *view) conditions() section {
	e, t := v.Environment, &table{Columns: []column{{Title: "what"}, {Title: "as it was run"}}}
	add := func(name, text string) {
		if text != "" {
			t.add(true, name, cell{Text: text})
		}
	}
	link := map[string]string{
		"direct": "direct: the generator calls the service in its own process; Redis and the database are behind sockets",
		"http":   "http: the service is another process",
	}
	// The header describes the first variant's target.
	whose := func(settings ...string) string {
		if v.variantsSet(settings...) {
			return " (first variant)"
		}
		return ""
	}
	add("service"+whose("target.url"), e.Service)
	if v.OwnService() {
		if e.Scale != 1 {
			add("scale", fmt.Sprintf("%g: the load is the scenario's times this", e.Scale))
		}
		for _, name := range slices.Sorted(maps.Keys(e.Sources)) {
			add("source of "+name+whose("target.metrics", "target.reference"), e.Sources[name])
		}
	} else {
		add("link", cmp.Or(link[e.Link], e.Link))
		add("Redis", e.Redis)
		add("database", e.DB)
		scale := "1"
		if e.Scale != 1 {
			scale = fmt.Sprintf("%g: rates, key counts, pool sizes and rate limits "+
				"are the scenario's times this", e.Scale)
		}
		add("scale", scale)
	}
	add("timing", fmt.Sprintf("%v a run, in intervals of %v; timeout %v", v.Duration, v.Interval, v.Timeout))
	add("seed", fmt.Sprint(v.Seed))
	add("changed by --set", strings.Join(v.Sets, ", "))
	if len(v.Runs) > 0 {
		add("started", v.Runs[0].At.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	add("generator's machine", fmt.Sprintf("%s, %d cores, %s", e.CPU, e.Cores, e.OS))
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(e.Versions)) {
		versions = append(versions, name+" "+e.Versions[name])
	}
	add("versions", strings.Join(versions, ", "))
	add("scenario hash", v.Hash)
	return section{Title: "Conditions", Table: t}
}
