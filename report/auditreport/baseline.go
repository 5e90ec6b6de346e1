package auditreport

import (
	"fmt"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/document"
)

// baselineSection is what the audit learnt from calm traffic.
func (c Card) baselineSection() document.Section {
	b := c.Baseline
	if b == nil {
		return nil
	}
	rebuild := "not observed"
	if b.Rebuild != nil {
		rebuild = costText(*b.Rebuild)
	}
	fields := document.Fields{
		textField("A cached read", costText(b.Cached)),
		textField("A rebuild", rebuild),
		textField("Load", loadText(*b)),
		textField("Clients time out", "after "+format.Seconds(b.Timeout)),
	}
	if b.LocalCache {
		fields = append(fields, textField("Local cache", "Most cached reads need no lookup in Redis."))
	}
	if b.Preloaded {
		fields = append(fields, textField("Preloaded", "Redis held keys that the audit had not yet asked for."))
	}
	patterns := document.NewTable("Key pattern", "Keys written", "TTL")
	patterns.Columns[1].Numeric = true
	for _, p := range b.Patterns {
		name := document.Span{Text: p.Pattern, Literal: true}
		patterns.Add(name, document.Text(format.Count(int64(p.Keys))), document.Text(ttlText(p)))
	}
	return document.Section{document.NewHeading(2, "In calm traffic"), fields, patterns}
}

func costText(cost finding.RequestCost) string {
	queries := "not measured"
	if cost.Queries != nil {
		queries = format.Number(*cost.Queries)
	}
	return fmt.Sprintf("%s; Redis lookups: %s; queries: %s",
		format.Seconds(cost.Latency), format.Number(cost.Lookups), queries)
}

func loadText(b finding.Baseline) string {
	text := format.Number(b.Rate) + " requests/s"
	if b.UncachedRate < b.Rate {
		text += ", or " + format.Number(b.UncachedRate) + " where every request may need a rebuild"
	}
	return text + ". The evidence is carried over to " + format.Number(b.PeakRate) + " requests/s (--peak)."
}

func ttlText(p finding.Pattern) string {
	if p.MinTTL == nil || p.MaxTTL == nil {
		return "none seen"
	}
	shortest, longest := format.LongTime(*p.MinTTL), format.LongTime(*p.MaxTTL)
	if shortest == longest {
		return shortest
	}
	return shortest + " to " + longest
}
