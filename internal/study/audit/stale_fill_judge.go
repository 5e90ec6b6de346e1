package audit

import (
	"context"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// judgeRace says whether a race left the old value cached. It returns undecided if nothing shows that.
func (a *auditor) judgeRace(ctx context.Context, r race, effect writeEffect, undecided result) result {
	b := &a.baseline
	switch {
	case len(r.write.served()) == 0:
		return spoiled("A write that raced a rebuild got %s.", r.write.commonest().describe())
	case len(r.later.served()) == 0:
		return spoiled("The read after a raced write got %s.", r.later.commonest().describe())
	case !r.overtaken && b.rebuilds(r.later.traffic) > 0:
		return pass("A write waited for a rebuild that had read the old row, and then removed its value.")
	}

	// Old and new answers can be told apart only if the racing read got one.
	hasBodies := effect.showsInBody && len(r.read.served()) > 0
	sameBody := hasBodies && r.later.answers[0].BodyHash == r.read.answers[0].BodyHash
	fill, fillSurvived := r.survivingFill(b)
	switch {
	case r.readAgain(b):
		return pass("A write overtook a rebuild, and the service read the row again before the next request.")
	case fillSurvived && r.wasServedFrom(fill):
		return a.failStaleFill(r, fill.ttl)
	case b.rebuilds(r.later.traffic) > 0:
		return pass("A write overtook a rebuild that had read the old row, and the old value did not stay cached.")
	case hasBodies && !sameBody:
		return pass("A write overtook a rebuild that had read the old row, and the next read got the new value.")
	case r.overtaken && !effect.replaces && len(r.changedByWrite(b)) > 0 && r.later.count(b.isHitOnLostKey) > 0:
		// The write stores nothing, so what the later read found can only be the overtaken fill.
		return a.failStaleFill(r, 0)
	case sameBody && a.changesWithNextWrite(ctx, r.later.answers[0]):
		return a.failStaleFill(r, 0)
	case effect.replaces && !slices.ContainsFunc(r.all.events, r.mayHaveOverwritten):
		return pass("A write overtook a rebuild that had read the old row, and its new value was not overwritten.")
	case undecided.status == finding.Pass:
		return undecided
	}
	return unknown("A write overtook a rebuild, but the wire does not show which value stayed cached. Give a write that " +
		"changes the read's answer each time, and a read whose answer is otherwise the same.")
}

// readAgain reports whether the rebuild's query was run once more after the write had begun. A write that
// stores the new value may run it too, so only queries after the read was let go count.
func (r race) readAgain(b *baseline) bool {
	return r.overtaken && len(r.all.queriesWhere(func(q query) bool {
		return q.sent.After(r.released) && b.isRebuildQuery(q) && r.ranBefore(q)
	})) > 0
}

func (r race) ranBefore(q query) bool {
	return slices.ContainsFunc(r.all.before(r.write.began).queries, func(earlier query) bool {
		return earlier.identity == q.identity
	})
}

// changedByWrite gives the keys that changed while the read was held.
func (r race) changedByWrite(b *baseline) map[keystats.Key]keyEvent {
	isByWrite := func(e keyEvent) bool { return e.at.After(r.write.began) && b.isOnLostKey(e) }
	return lastChanges(r.all.before(r.released).eventsWhere(isByWrite))
}

// changesWithNextWrite tells an answer that is stale from one that the write had no need to change.
func (a *auditor) changesWithNextWrite(ctx context.Context, before answer) bool {
	a.send(ctx, a.client.writeOf(before.Key), longTimeout)
	a.awaitFills(ctx)
	after := a.read(ctx, before.Key).served()
	return len(after) > 0 && after[0].BodyHash != before.BodyHash
}

// survivingFill finds a plain fill that came after the write had changed its key, and that nothing changed again.
func (r race) survivingFill(b *baseline) (fill keyEvent, found bool) {
	isAfterRelease := func(e keyEvent) bool { return isChange(e) && e.at.After(r.released) }
	changedByWrite, changesAfter := r.changedByWrite(b), r.all.countByKey(isAfterRelease)
	for key, last := range lastChanges(r.all.events) {
		if _, changed := changedByWrite[key]; changed && changesAfter[key] == 1 && last.isStored() {
			return last, true
		}
	}
	return keyEvent{}, false
}

// wasServedFrom reports whether the later read took a fill's value as it was. A service may instead find
// a version in it that is too old, and store another.
func (r race) wasServedFrom(fill keyEvent) bool {
	isOnKey := func(e keyEvent) bool { return e.key == fill.key }
	onKey := traffic{events: r.later.eventsWhere(isOnKey)}
	rebuilt := onKey.count(keyEvent.isFill) > 0 || slices.ContainsFunc(r.later.queries, r.ranAsHeld)
	return onKey.count(keyEvent.isHit) > 0 && !rebuilt
}

// ranAsHeld reports whether a query is the last that the racing read made before it was held.
func (r race) ranAsHeld(q query) bool {
	earlier := r.all.before(r.write.began).queries
	return len(earlier) > 0 && earlier[len(earlier)-1].identity == q.identity
}

func (r race) mayHaveOverwritten(e keyEvent) bool {
	return e.at.After(r.released) && (e.isStored() || e.byScript)
}

// failStaleFill is given the TTL of the old value, or 0 if that is not known.
func (a *auditor) failStaleFill(r race, ttl time.Duration) result {
	plot := newTimePlot("Old values in the cache", finding.InCounts, r.read.began)
	plot.addRunningCount("The overtaken fill", true, []time.Time{r.released}, r.later.end())
	plot.addEvent("Write", r.write.end(), r.write.end())
	plot.addEvent("Old value served", r.later.end(), r.later.end())
	until := "the next write or its TTL"
	if ttl > 0 {
		until = "the next write, or for its TTL of " + ttlText(ttl)
	}
	return fail(&plot.Plot, "A rebuild read the old row, a write and its invalidation passed, and then the old value was "+
		"cached. It was still served %s later, and stays until %s. "+
		"A rebuild takes %s, and any write in that time can do this.",
		format.Duration(r.later.began.Sub(r.released).Round(100*time.Millisecond)), until,
		format.Duration(a.baseline.rebuildLatency()))
}
