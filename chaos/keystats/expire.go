package keystats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// MaxHottest is the most keys that an Expiry can hold.
const MaxHottest = 10_000

// An Expiry is the keys that a fault is to expire, and what has become of them.
type Expiry struct {
	Keys []Key // the hottest first

	stats *Stats
	// watched holds the hashes of those that had a value, and have not been written since they expired.
	watched map[uint64]bool
	doneAt  time.Duration // 0 until they have expired
	felt    bool
}

// A candidate is a hot key that may be expired.
type candidate struct {
	*hotKey
	weight  int64
	isAlive bool // it has had a value, and is still being looked up
}

// BeginExpiry chooses up to n of the cache keys that were looked up most of late, and watches for a miss of
// one. Keys that never had a value, or that the service has stopped asking for, come last.
func (s *Stats) BeginExpiry(n int) (*Expiry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	candidates := s.candidates()
	e := &Expiry{stats: s, watched: map[uint64]bool{}}
	var named, unnamed int64
	for _, c := range candidates[:max(min(n, MaxHottest, len(candidates)), 0)] {
		if len(c.name) > MaxKey {
			unnamed += c.weight
			continue
		}
		named += c.weight
		e.Keys = append(e.Keys, Key{c.database, string(c.name)})
		if c.state.presence == present {
			e.watched[c.state.hash] = true
		}
	}
	if unnamed > named {
		return nil, fmt.Errorf("the hottest keys are over %d bytes long, so the wire cannot name them", MaxKey)
	}
	if len(e.Keys) == 0 {
		return nil, errors.New("the hottest keys are unknown until a cache is looked up: add a settle period")
	}
	s.expiries = append(s.expiries, e)
	return e, nil
}

// candidates returns the hot keys that are surely a cache's, the first to expire first.
func (s *Stats) candidates() (candidates []candidate) {
	if s.hot == nil {
		return nil
	}
	for k, weight := range s.hot.all {
		if p := s.patterns.all[k.state.pattern]; p.isCache && !p.mayBeLock() {
			isAlive := k.state.hadValue && !hasGoneQuiet(weight, s.now.answered-k.lookedUpAt)
			candidates = append(candidates, candidate{k, int64(weight), isAlive})
		}
	}
	rank := func(c candidate) int64 {
		if c.isAlive {
			return c.weight + 1<<32
		}
		return c.weight
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(rank(b), rank(a)) })
	return candidates
}

// hasGoneQuiet reports whether a key has been idle too long for that to be chance. A weight stands for the
// lookups of at most two half-lives, which gives a least rate. At that rate, 5 are missed under 1% of the time.
func hasGoneQuiet(weight uint32, idle time.Duration) bool {
	leastRate := float64(weight) / lookupWeight / (2 * halfLife).Seconds()
	return leastRate*idle.Seconds() > 5
}

// Done says that the keys have expired.
func (e *Expiry) Done() {
	e.stats.mu.Lock()
	defer e.stats.mu.Unlock()
	e.doneAt = e.stats.now.answered + expiryLag
}

// expiryLag is how long after Done a write may still be one that Redis ran before the keys expired.
const expiryLag = 50 * time.Millisecond

// Felt reports whether the service has missed one of the keys.
func (e *Expiry) Felt() bool {
	e.stats.mu.Lock()
	defer e.stats.mu.Unlock()
	return e.felt
}

func (s *Stats) noteMissForExpiries(key uint64) {
	for _, w := range s.watches {
		w.noteMiss(key)
	}
	for _, e := range s.expiries {
		if e.watched[key] {
			e.felt, e.watched = true, nil
		}
	}
}

// noteWriteForExpiries stops watching a key that is written before it is missed. A later miss has another cause.
func (s *Stats) noteWriteForExpiries(key uint64) {
	for _, e := range s.expiries {
		if e.doneAt != 0 && s.now.sent > e.doneAt {
			delete(e.watched, key)
		}
	}
}
