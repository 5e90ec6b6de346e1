package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// keyPatterns has a row for each form of key.
func (v *view) keyPatterns(limit int) section {
	s := section{
		title: "Key patterns",
		caption: "A * hides a part that varies or may be private. TTL and size run from the 10th to the 90th percentile. " +
			"Rebuild is the median time from a key's first miss to its fill. " +
			"A herd is the misses of one key before it is filled. " +
			"Lookups are counted from t=0, and the other columns include the settling load.",
	}
	s.table.Columns = []document.Column{
		v.variantColumn(true),
		{Title: "key pattern"},
		{Title: "lookups", Numeric: true},
		{Title: "hits", Numeric: true},
		{Title: "TTL", Numeric: true},
		{Title: "size", Numeric: true, DropOrder: 2},
		{Title: "rebuild", Numeric: true, DropOrder: 1},
		{Title: "worst herd", Numeric: true},
		{Title: "most rebuilds", Numeric: true},
	}
	for _, variant := range v.variantsThatRan() {
		cache := variant.deciding.Wire.Cache
		if cache == nil {
			continue
		}
		for _, p := range firstRows(&s.table, variant, cache.Patterns, limit, "patterns") {
			row := []document.Span{
				document.Text(variant.Name), literalCell(p.Pattern), countCell(p.Hits + p.Misses), hitsCell(p),
				ttlCell(p), spreadCell(p.Size, func(bytes int64) string { return format.Bytes(float64(bytes)) }),
			}
			s.table.Add(append(row, rebuildCells(p)...)...)
		}
		if cache.SampledShare < 1 {
			s.table.Notes = append(s.table.Notes, fmt.Sprintf("%s: rebuilds and herds are of the hottest keys and %s of the others.",
				variant.Name, format.Percent(cache.SampledShare)))
		}
	}
	return s
}

// hitsCell names the use of keys that are no cache, since their hit ratio would mean nothing.
func hitsCell(p record.KeyPattern) document.Span {
	if p.Use != record.UseCache {
		return document.Muted.Text(string(p.Use))
	}
	return ratioCell(p.Hits, p.Hits+p.Misses)
}

func ttlCell(p record.KeyPattern) document.Span {
	cell := spreadCell(p.TTL, func(ms int64) string { return format.LongTime(milliseconds(ms).Seconds()) })
	switch {
	case p.NoTTL > 0 && p.TTL.Count == 0:
		return document.Text("none")
	case p.NoTTL > 0:
		cell.Text += ", or none"
	}
	return cell
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// spreadCell gives one value if the range is too narrow to show.
func spreadCell(s record.Spread, text func(int64) string) document.Span {
	switch {
	case s.Count == 0:
		return figureCell(format.NoData)
	case text(s.P10) == text(s.P90):
		return document.Text(text(s.P50))
	}
	return document.Text(text(s.P10) + " to " + text(s.P90))
}

// rebuildCells are the rebuild time, the worst herd and the most rebuilds of one key at once.
func rebuildCells(p record.KeyPattern) []document.Span {
	if p.Use != record.UseCache {
		return make([]document.Span, 3)
	}
	rebuilds := countCell(p.MostFills)
	if p.MostFills > 1 {
		rebuilds.Tone = document.Warning
	}
	return []document.Span{percentileCell(p.Rebuild, 50), countCell(p.WorstHerd), rebuilds}
}

// hotKeys ranks the keys that were looked up most.
func (v *view) hotKeys(limit int) section {
	s := section{
		title:   "Hottest keys",
		caption: "A key is shown only if the scenario supplied the part that varies. Otherwise its pattern stands for it.",
	}
	s.table.Columns = []document.Column{
		v.variantColumn(true), {Title: "key"}, {Title: "lookups", Numeric: true}, {Title: "of all", Numeric: true},
	}
	for _, variant := range v.variantsThatRan() {
		cache := variant.deciding.Wire.Cache
		if cache == nil {
			continue
		}
		for _, key := range cache.HotKeys[:min(limit, len(cache.HotKeys))] {
			lookups := countCell(key.Lookups)
			if key.Error > 0 {
				lookups.Text += " ± " + format.Count(key.Error)
			}
			name := literalCell(cmp.Or(key.Key, key.Pattern))
			s.table.Add(document.Text(variant.Name), name, lookups, ratioCell(key.Lookups, cacheLookups(cache)))
		}
	}
	return s
}

func cacheLookups(cache *record.CacheProfile) (lookups int64) {
	for _, p := range cache.Patterns {
		if p.Use == record.UseCache {
			lookups += p.Hits + p.Misses
		}
	}
	return lookups
}
