// Package planreport renders the estimate of package plan for a terminal.
package planreport

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/document"
)

// Text is the plan for people.
func Text(p *plan.Plan) string {
	opening := fmt.Sprintf("Estimate for %s, %s products. Nothing was run or measured.",
		p.Scenario, format.Number(p.Products))
	doc := document.Document{{document.NewParagraph(opening)}}
	for _, v := range p.Variants {
		doc = append(doc, variantSection(v))
	}
	doc = append(doc, document.Section{document.NewHeading(2, "Assumptions"), document.NewList(p.Assumptions...)})
	return doc.Text(document.Terminal{})
}

func variantSection(v plan.Variant) document.Section {
	capacity := "not known"
	if v.DBCapacity != nil {
		capacity = perSecond(*v.DBCapacity)
	}
	section := document.Section{
		document.NewHeading(2, v.Name+": "+cmp.Or(strings.Join(v.Mitigations, ", "), "no mitigations")),
		document.NewParagraph(fmt.Sprintf("instances: %d; database capacity: %s", v.Instances, capacity)),
		phaseTable(v),
		factTable(v),
	}
	for _, warning := range v.Warnings {
		section = append(section, document.NewParagraph("Warning: "+warning))
	}
	return section
}

func phaseTable(v plan.Variant) document.Table {
	table := document.NewTable("phase", "offered", "state",
		"local hits", "Redis hits", "Redis lookups", "DB demand", "expiries", "Redis keys", "Redis memory")
	add := func(phase, offered, state string, f plan.Figures) {
		table.AddText(phase, offered, state,
			ratio(f.LocalHitRatio), ratio(f.RedisHitRatio), perSecond(f.RedisLookups), perSecond(f.DBDemand),
			perSecond(f.RedisExpired), format.Number(math.Round(f.RedisKeys)), format.Bytes(f.RedisMemory))
	}
	for _, phase := range v.Phases {
		add(phase.Name, perSecond(phase.Offered), "long run", phase.LongRun)
		if phase.Run != nil {
			add("", "", "this run", *phase.Run)
		}
	}
	return table
}

// factTable has a label and a sentence in each row.
func factTable(v plan.Variant) document.Table {
	table := document.NewTable("", "")
	for _, phase := range v.Phases {
		queries := format.Number(phase.ColdStart.FirstSecond) + " queries in the first second"
		table.AddText("Cold start, "+phase.Name+":", queries+overload(phase.ColdStart, v.DBCapacity != nil))
	}
	for _, e := range v.Expiries {
		when := "at " + format.LongTime(e.At)
		if e.Spread > 0 {
			when = fmt.Sprintf("from %s over %s", format.LongTime(e.At), format.LongTime(e.Spread))
		}
		table.AddText("Expiry peak, "+e.Of+":", fmt.Sprintf("%s keys %s; %s keys and %s queries in the worst second",
			format.Number(e.Keys), when, format.Number(e.Peak), format.Number(e.DBDemand)))
	}
	if bloom := v.Bloom; bloom != nil {
		where := "in Redis"
		if !bloom.Shared {
			where = fmt.Sprintf("in each instance, %s in all", format.Bytes(bloom.Bytes*float64(bloom.Copies)))
		}
		table.AddText("Bloom filter:", fmt.Sprintf("%s %s; lets %s of absent IDs through",
			format.Bytes(bloom.Bytes), where, format.Percent(bloom.FalsePositive)))
	}
	return table
}

// overload is a clause on how long a cold start overloads the database, if that is known.
func overload(c plan.ColdStart, capacityKnown bool) string {
	switch {
	case c.Overloaded == nil && capacityKnown:
		return "; the overload never ends"
	case c.Overloaded == nil:
		return ""
	case *c.Overloaded == 0:
		return "; no overload"
	}
	return "; overloaded for at least " + format.LongTime(*c.Overloaded)
}

// ratio and perSecond round away the model's numerical noise, which would otherwise show as 99.9999999%.
func ratio(share *float64) string {
	if share == nil {
		return "-"
	}
	return format.Percent(math.Round(*share*1e6) / 1e6)
}

func perSecond(rate float64) string { return format.Number(math.Round(rate*1e3)/1e3) + "/s" }
