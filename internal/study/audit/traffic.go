package audit

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

// A keyEvent is one operation on a Redis key, at the instant of its reply.
type keyEvent struct {
	at       time.Time
	op       keystats.Op
	key      keystats.Key
	ttl      time.Duration
	byScript bool
}

func (e keyEvent) isLookup() bool {
	return e.op == keystats.Hit || e.op == keystats.Miss || e.op == keystats.Failure
}

func (e keyEvent) isHit() bool { return e.op == keystats.Hit }

func (e keyEvent) isMiss() bool { return e.op == keystats.Miss }

// isStored reports whether a value is known to have been stored.
func (e keyEvent) isStored() bool { return e.op == keystats.Write || e.op == keystats.Add }

// isFill reports whether the service offered a value, which Redis or a script may have declined.
func (e keyEvent) isFill() bool { return e.isStored() || e.op == keystats.AddFailed || e.byScript }

// A query is one read or write that the service sent to the database.
type query struct {
	sent      time.Time
	statement string // normalised
	identity  uint64 // of its text and parameters
	isRead    bool
}

// traffic is what passed the proxies in some stretch of time, in order.
type traffic struct {
	events  []keyEvent // on cache keys
	queries []query
}

func (t traffic) eventsWhere(keep func(keyEvent) bool) []keyEvent {
	return slices.DeleteFunc(slices.Clone(t.events), func(e keyEvent) bool { return !keep(e) })
}

func (t traffic) queriesWhere(keep func(query) bool) []query {
	return slices.DeleteFunc(slices.Clone(t.queries), func(q query) bool { return !keep(q) })
}

func (t traffic) count(which func(keyEvent) bool) int { return len(t.eventsWhere(which)) }

// before returns the part that came before an instant.
func (t traffic) before(until time.Time) traffic {
	return traffic{
		events:  t.eventsWhere(func(e keyEvent) bool { return e.at.Before(until) }),
		queries: t.queriesWhere(func(q query) bool { return q.sent.Before(until) }),
	}
}

// countByKey counts some of the events, for each key that has any.
func (t traffic) countByKey(which func(keyEvent) bool) map[keystats.Key]int {
	counts := map[keystats.Key]int{}
	for _, e := range t.eventsWhere(which) {
		counts[e.key]++
	}
	return counts
}

func (t traffic) countByStatement() map[string]int {
	counts := map[string]int{}
	for _, q := range t.queries {
		counts[q.statement]++
	}
	return counts
}

func largest[Key comparable](counts map[Key]int) (most int) {
	for _, n := range counts {
		most = max(most, n)
	}
	return most
}
