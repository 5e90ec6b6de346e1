package audit

import (
	"context"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// The check forces this order, in which a cache that deletes on write keeps the old value until its TTL:
//
//	reader:  miss, query (old row) ...................... held ...................... fill (old value)
//	writer:                           update the row, delete or replace the key
//
// The reader can be held in two places, and each misses something. A held query's answer lets through a service that
// looks for writes just before it fills. A held fill also holds the delete, if both share a connection, and cannot
// hold a script. So the race is run in both ways. stale_fill_judge.go says what came of each.

const (
	// repairTime is how long a service may take to put a stale value right, as by a second delete.
	repairTime = 3 * time.Second
	// longestWrite is how long a write may take to overtake the fill. After that it is taken to wait for it.
	longestWrite = 500 * time.Millisecond
)

// A writeEffect is what a write does to a cached key when nothing races it.
type writeEffect struct {
	replaces bool // it stores the new value, rather than have the next read rebuild it
	// showsInBody says that answers are alike until the write, and differ after it. Then they tell old from new.
	showsInBody bool
	// A read may rebuild several values, and a race shows something only at those that the write changes.
	// fillsBefore is how many other keys are filled before the first of them. statements has the last that is
	// run before each, if the database can be seen.
	fillsBefore int
	statements  []string
	byScript    bool // the first of them is filled by a script, which cannot be held
}

// checkStaleFill writes only to keys that it has read, since a write to an absent one might create it.
func (a *auditor) checkStaleFill(ctx context.Context) result {
	return a.onRebuiltKey(ctx, func(first observation) result {
		effect, problem := a.learnWriteEffect(ctx, first)
		if problem != nil {
			return *problem
		}
		return a.raceBothWays(ctx, effect)
	})
}

// learnWriteEffect writes to the key that first has just rebuilt.
func (a *auditor) learnWriteEffect(ctx context.Context, first observation) (effect writeEffect, problem *result) {
	b, key := &a.baseline, first.answers[0].Key
	cached := a.read(ctx, key)
	if b.rebuilds(cached.traffic) > 0 {
		return effect, new(neverCached())
	}
	filled := first.countByKey(b.isFillOfLostKey)
	write := a.send(ctx, a.client.writeOf(key), longTimeout)
	if len(write.served()) == 0 {
		return effect, new(unknown("The write got %s. Give a write request that succeeds.", write.commonest().describe()))
	}

	old := cached.answers[0].BodyHash
	for ctx.Err() == nil && time.Since(write.began) < repairTime {
		a.awaitFills(ctx)
		sinceWrite := a.wire.since(write.began)
		next := a.read(ctx, key)
		rebuilt := b.rebuilds(next.traffic) > 0
		stores := sinceWrite.count(func(e keyEvent) bool { return (e.isStored() || e.byScript) && filled[e.key] > 0 })
		effect.replaces = !rebuilt && stores > 0
		effect.showsInBody = first.answers[0].BodyHash == old && next.answers[0].BodyHash != old
		if rebuilt || effect.replaces || effect.showsInBody {
			effect.locate(b, first.traffic, lastChanges(sinceWrite.events))
			return effect, nil
		}
	}
	return effect, new(unknown("After the write, the read was still served from the same cached value. " +
		"Give a write that changes what the read returns for the same {key}. If this one does, nothing invalidates it."))
}

// locate finds where in a rebuild the keys are filled that the write changed. If it changed none, as when it only
// raises a version, the first fill and the last statement stand for them.
func (effect *writeEffect) locate(b *baseline, rebuild traffic, changed map[keystats.Key]keyEvent) {
	const maxStatements = 3
	var others []keystats.Key
	located := false
	for _, fill := range rebuild.eventsWhere(b.isFillOfLostKey) {
		if _, isChanged := changed[fill.key]; !isChanged {
			if !fill.byScript && !slices.Contains(others, fill.key) {
				others = append(others, fill.key)
			}
			continue
		}
		if !located {
			effect.fillsBefore, effect.byScript, located = len(others), fill.byScript, true
		}
		if earlier := rebuild.before(fill.at).queriesWhere(b.isRebuildQuery); len(earlier) > 0 {
			effect.statements = append(effect.statements, earlier[len(earlier)-1].statement)
		}
	}
	effect.statements = slices.Compact(effect.statements)
	effect.statements = effect.statements[:min(len(effect.statements), maxStatements)]
	if len(effect.statements) == 0 && b.seesRebuildQueries() {
		effect.statements = b.rebuildStatements[len(b.rebuildStatements)-1:]
	}
}

func (a *auditor) raceBothWays(ctx context.Context, effect writeEffect) result {
	b := &a.baseline
	holds := []func(*gate){func(g *gate) { a.wire.holdFills(g, allButFirst(effect.fillsBefore, b.isLostKeyName)) }}
	for _, held := range effect.statements {
		isHeld := func(statement string) bool { return statement == held }
		holds = append(holds, func(g *gate) { a.wire.holdQueries(g, isHeld) })
	}

	// Unless the rebuild's query is held, a write that waits may only be behind the fill on a shared connection.
	found := unknown("No fill could be held while a write overtook it. %s", b.noRebuildQuery)
	for i, hold := range holds {
		holdsQuery := i > 0
		if !holdsQuery && effect.byScript {
			continue
		}
		next := a.onRebuiltKey(ctx, func(first observation) result {
			if err := a.loseAgain(ctx, first); err != nil {
				return unknown("A key could not be lost a second time: %v.", err)
			}
			r, raced := a.race(ctx, first.answers[0].Key, hold)
			if !raced || !r.overtaken && !holdsQuery {
				return found
			}
			return a.judgeRace(ctx, r, effect, found)
		})
		if next.status == finding.Fail {
			return next
		}
		found = next
	}
	return found
}

// loseAgain loses the key that first has rebuilt. Only a write takes it out of a local cache.
func (a *auditor) loseAgain(ctx context.Context, first observation) error {
	if a.baseline.hasLocalCache {
		a.send(ctx, a.client.writeOf(first.answers[0].Key), longTimeout)
		lifecycle.Sleep(ctx, repairTime) // or its second delete could fall into the race
	}
	filled := first.countByKey(a.baseline.isFillOfLostKey)
	return a.hider.forget(ctx, func(key keystats.Key) bool { return filled[key] > 0 })
}

// A race is one read and one write of a lost key, and the read that shows what they left.
type race struct {
	read, write, later observation
	heldAt, released   time.Time
	overtaken          bool    // the write was answered while the read was held
	all                traffic // from the start until just before the later read
}

// race reports false if the read could not be held.
func (a *auditor) race(ctx context.Context, key string, hold func(*gate)) (r race, raced bool) {
	g := newGate(1)
	defer g.open()
	hold(g)
	read := a.begin(ctx, burst(key), longTimeout)
	if !g.awaitFirst(ctx, read) {
		g.open()
		read.wait()
		return r, false
	}

	write := a.begin(ctx, a.client.writeOf(key), longTimeout)
	select {
	case <-write.done:
		r.overtaken = true
	case <-time.After(longestWrite):
	}
	r.heldAt, r.released = g.held()[0], g.open()
	r.read, r.write = read.wait(), write.wait()

	a.awaitRepair(ctx, r)
	r.all = a.wire.since(r.read.began)
	r.later = a.read(ctx, key)
	return r, true
}

// awaitRepair returns early once all that the read may have stored has been deleted.
func (a *auditor) awaitRepair(ctx context.Context, r race) {
	for time.Since(r.released) < repairTime && lifecycle.Sleep(ctx, fillDelay) {
		last := lastChanges(a.wire.since(r.released).eventsWhere(a.baseline.isOnLostKey))
		repaired := len(last) > 0
		for _, e := range last {
			repaired = repaired && e.op == keystats.Delete
		}
		if repaired {
			return
		}
	}
}

// lastChanges gives the last event that may have changed each key.
func lastChanges(events []keyEvent) map[keystats.Key]keyEvent {
	last := map[keystats.Key]keyEvent{}
	for _, e := range events {
		if isChange(e) {
			last[e.key] = e
		}
	}
	return last
}

func isChange(e keyEvent) bool { return e.isStored() || e.byScript || e.op == keystats.Delete }
