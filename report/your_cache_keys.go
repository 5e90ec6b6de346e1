package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

const herdLegend = "Rebuild is the median time from a key's first miss to its fill. " +
	"A herd is the misses of one key meanwhile, and each rebuild past the first is wasted work."

// keyPatterns has a row for each form of key.
func (v *view) keyPatterns(limit int) section {
	s := section{
		title: "Key patterns",
		caption: "A * hides a part that varies or may be private. TTL and size run from the 10th to the 90th percentile. " +
			herdLegend + " Lookups are counted from t=0, and the other columns include the settling load.",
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
		patterns := notablePatterns(cache.Patterns, limit)
		v.noteRowsLeftOut(&s.table, variant, len(patterns), len(cache.Patterns), "patterns")
		for _, p := range patterns {
			row := []document.Span{
				document.Text(variant.Name), literalCell(p.Pattern), countCell(p.Hits + p.Misses), hitsCell(p),
				ttlCell(p), spreadCell(p.Size, func(bytes int64) string { return format.Bytes(float64(bytes)) }),
			}
			s.table.Add(append(row, rebuildCells(p)...)...)
		}
		if cache.SampledShare < 1 {
			const note = "%s: rebuilds and herds are of the hottest keys and %s of the others."
			s.table.Notes = append(s.table.Notes, fmt.Sprintf(note, variant.Name, format.Percent(cache.SampledShare)))
		}
	}
	return s
}

// notablePatterns keeps up to limit patterns, in their order: the two whose keys missed most, the one that was
// rebuilt most often at once, and then the busiest.
func notablePatterns(all []record.KeyPattern, limit int) (kept []record.KeyPattern) {
	notable := map[int]bool{}
	addHighest := func(figure func(record.KeyPattern) int64, atLeast int64) {
		best := -1
		for i, p := range all {
			if p.Use == record.UseCache && !notable[i] && figure(p) >= atLeast {
				best, atLeast = i, figure(p)+1
			}
		}
		if best >= 0 {
			notable[best] = true
		}
	}
	misses := func(p record.KeyPattern) int64 { return p.Misses }
	addHighest(func(p record.KeyPattern) int64 { return p.MostFills }, 2)
	addHighest(misses, 1)
	addHighest(misses, 1)

	room := limit - len(notable)
	for i, p := range all {
		if notable[i] {
			kept = append(kept, p)
		} else if room > 0 {
			kept = append(kept, p)
			room--
		}
	}
	return kept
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
	switch {
	case p.Use == record.UseCache && p.Misses > 0 && p.Writes == 0:
		return []document.Span{document.Muted.Text("never written"), {}, {}}
	case p.Use != record.UseCache, p.WorstHerd == 0 && p.Rebuild.IsZero():
		return make([]document.Span, 3)
	}
	rebuilds := countCell(p.MostFills)
	if p.MostFills > 1 {
		rebuilds.Tone = document.Warning
	}
	return []document.Span{percentileCell(p.Rebuild, 50), countCell(p.WorstHerd), rebuilds}
}

// protections has a row for each that a variant's traffic shows, with the evidence of its busiest pattern.
func (v *view) protections() section {
	s := section{
		title:   "Protections seen",
		caption: "The diagnosis does not recommend these. One that is not listed may only not have been put to the test.",
	}
	s.table.Columns = []document.Column{
		v.variantColumn(true), {Title: "protection seen"}, {Title: "key pattern"}, {Title: "evidence", Below: true},
	}
	for _, variant := range v.variantsThatRan() {
		found := diagnose.Protections(variant.deciding.Run)
		for len(found) > 0 {
			first, before := found[0], len(found)
			found = slices.DeleteFunc(found, func(p diagnose.Protection) bool { return p.Mitigation == first.Mitigation })
			evidence := first.Evidence
			if others := before - len(found) - 1; others > 0 {
				evidence += fmt.Sprintf(" Other patterns that have it: %d.", others)
			}
			row := append(document.Texts(variant.Name, first.Name()), literalCell(first.Pattern))
			s.table.Add(append(row, document.Text(evidence))...)
		}
	}
	return s
}

// hotKeys ranks the keys that were looked up most.
func (v *view) hotKeys(limit int) section {
	s := section{
		title:   "Hottest keys",
		caption: "Each row is one key. Its name is shown only if the scenario supplied the part that varies.",
	}
	s.table.Columns = []document.Column{
		v.variantColumn(true),
		{Title: "rank", Numeric: true},
		{Title: "key, or its pattern"},
		{Title: "lookups", Numeric: true},
		{Title: "of all", Numeric: true},
	}
	for _, variant := range v.variantsThatRan() {
		cache := variant.deciding.Wire.Cache
		if cache == nil {
			continue
		}
		for i, key := range cache.HotKeys[:min(limit, len(cache.HotKeys))] {
			lookups := countCell(key.Lookups)
			if key.Error > 0 {
				lookups.Text += " to " + format.Count(key.Lookups+key.Error)
			}
			name := literalCell(cmp.Or(key.Key, key.Pattern))
			share := ratioCell(key.Lookups, cacheLookups(cache))
			s.table.Add(document.Text(variant.Name), countCell(int64(i+1)), name, lookups, share)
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
