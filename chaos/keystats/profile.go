package keystats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	maxRows    = 60
	maxHotKeys = 20
)

// Profile describes the traffic so far, or returns nil if there was none.
// supplied reports whether the scenario asks for a key of that name, or has the word in its URL.
func (s *Stats) Profile(supplied func(key string) bool) *record.CacheProfile {
	if supplied == nil {
		supplied = func(string) bool { return false }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.start.IsZero() {
		return nil
	}
	titles := s.patterns.titles(supplied)
	return &record.CacheProfile{
		Commands:     s.commands,
		Latency:      record.Freeze(s.latency),
		Patterns:     keyPatterns(s.patterns.all, titles),
		HotKeys:      s.hotKeys(titles, supplied),
		SampledShare: s.sample.share(),
	}
}

func (s *Stats) hotKeys(titles []title, supplied func(string) bool) []record.HotKey {
	if s.hot == nil {
		return nil
	}
	var keys []*hotKey
	for k := range s.hot.all {
		if k.lookups > 0 && s.patterns.all[k.state.pattern].isCache {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, func(a, b *hotKey) int { return cmp.Compare(b.lookups, a.lookups) })
	var hot []record.HotKey
	for _, k := range keys[:min(len(keys), maxHotKeys)] {
		title := titles[k.state.pattern]
		row := record.HotKey{Pattern: title.String(), Lookups: k.lookups, Error: k.uncounted}
		if mayShow(string(k.name), title.text, supplied) {
			row.Key = string(k.name)
		}
		hot = append(hot, row)
	}
	return hot
}

type rowName struct {
	text string
	use  record.KeyUse
}

// A row is the patterns that are shown as one.
type row struct {
	rowName
	lookups
	events   int64
	patterns []*pattern
}

func (r *row) add(other row) {
	r.hits, r.misses, r.events = r.hits+other.hits, r.misses+other.misses, r.events+other.events
	r.patterns = append(r.patterns, other.patterns...)
}

func keyPatterns(patterns []*pattern, titles []title) []record.KeyPattern {
	byName := map[rowName]*row{}
	for i, p := range patterns {
		for _, part := range p.rows(titles[i].String()) {
			if byName[part.rowName] == nil {
				byName[part.rowName] = &row{rowName: part.rowName}
			}
			byName[part.rowName].add(part)
		}
	}
	rows := slices.SortedFunc(maps.Values(byName), func(a, b *row) int {
		return cmp.Or(
			cmp.Compare(b.hits+b.misses, a.hits+a.misses), cmp.Compare(b.events, a.events),
			cmp.Compare(a.text, b.text), cmp.Compare(a.use, b.use),
		)
	})

	// What is left over is kept in two rows, so that the cache rows add up to the hits and misses.
	otherUses := row{rowName: rowName{record.OtherPatterns, record.UseOther}}
	otherCache := row{rowName: rowName{record.OtherPatterns, record.UseCache}}
	var result []record.KeyPattern
	for _, r := range rows {
		switch {
		case len(result) < maxRows && r.text != record.OtherPatterns:
			result = append(result, r.keyPattern())
		case r.use == record.UseCache:
			otherCache.add(*r)
		default:
			otherUses.add(*r)
		}
	}
	for _, r := range []row{otherUses, otherCache} {
		if r.events+r.hits+r.misses > 0 {
			result = append(result, r.keyPattern())
		}
	}
	return result
}

// rows returns a pattern's row, and a second for any lookups that were counted while it had another use.
func (p *pattern) rows(text string) []row {
	if p.events == 0 {
		return nil
	}
	main := row{rowName{text, p.use}, p.otherLookups, p.events, []*pattern{p}}
	former := row{rowName: rowName{text, record.UseCache}, lookups: p.cacheLookups}
	if p.isCache {
		main.lookups, former.lookups, former.use = p.cacheLookups, p.otherLookups, record.UseOther
	}
	if p.isCache && !p.lookedUp {
		switch {
		case p.writes == 0:
			main.use = record.UseOther
		case p.acquired == p.writes: // locks that are left to expire
			main.use = record.UseLock
		}
	}
	if former.lookups == (lookups{}) {
		return []row{main}
	}
	return []row{main, former}
}

func (r *row) keyPattern() record.KeyPattern {
	k := record.KeyPattern{Pattern: r.text, Use: r.use, Hits: r.hits, Misses: r.misses}
	var ttl, size, rebuild spread
	var ends deadlines
	for _, p := range r.patterns {
		k.Writes += p.writes
		k.NoTTL += p.noTTL
		ttl.merge(&p.ttl)
		ends.moved, ends.total = ends.moved+p.deadlines.moved, ends.total+p.deadlines.total
		size.merge(&p.size)
		if r.use != record.UseCache {
			continue
		}
		rebuild.merge(&p.rebuild)
		if p.worstHerd > k.WorstHerd {
			k.WorstHerd, k.WorstHerdFills = p.worstHerd, p.worstHerdFills
		}
		k.MostFills = max(k.MostFills, p.mostFills)
		k.Unfilled += max(p.cacheLookups.misses-p.settled, 0)
		k.Markers += p.markers()
		k.LockedFills += p.lockedFills
	}
	k.TTL, k.Size, k.Rebuild = ttl.summary(), size.summary(), rebuild.histogram(time.Microsecond)
	k.FixedTTLs = ttl.min < ttl.max && (ends.areShared() || hasGaps(&ttl))
	return k
}
