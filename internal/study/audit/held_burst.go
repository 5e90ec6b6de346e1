package audit

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A burst's rebuilds are held at their steps. A step is a rebuild's statement or, where the database cannot be seen,
// the fill of one Redis key. A read that rebuilds several values, one after another, has a stage of steps for each.

const (
	// A rebuild is held until no other has begun for herdHold. longestHerdHold is under the usual TTL of a lock.
	herdHold, longestHerdHold = 200 * time.Millisecond, 700 * time.Millisecond
	maxStages                 = 8
)

// A heldBurst is a burst of reads whose rebuilds were held.
type heldBurst struct {
	observation
	held     []time.Time // when each step reached the gate
	released time.Time
	atOnce   int // steps that were surely under way together
}

// holdBurst lets the given number of distinct steps pass, and holds all others.
func (a *auditor) holdBurst(ctx context.Context, keys []string, passedSteps int) heldBurst {
	b, g := &a.baseline, newGate(0)
	if b.seesRebuildQueries() {
		a.wire.holdQueries(g, allButFirst(passedSteps, b.isRebuildStatement))
	} else {
		a.wire.holdFills(g, allButFirst(passedSteps, b.isLostKeyName))
	}
	script := a.begin(ctx, burst(keys...), longTimeout)
	if g.awaitFirst(ctx, script) {
		g.awaitQuiet(ctx, herdHold, longestHerdHold)
	}
	released := g.open()
	script.wait()
	a.awaitFills(ctx)
	held := heldBurst{observation: script.wait(), held: g.held(), released: released}

	// A service that stores a value after it has answered is not held up by a held fill. Later rebuilds may then
	// have begun after the first was over.
	until := released
	if served := held.served(); !b.seesRebuildQueries() && len(served) > 0 {
		until = slices.MinFunc(instantsOf(served, answer.ended), time.Time.Compare)
	}
	held.atOnce = len(slices.DeleteFunc(slices.Clone(held.held), until.Before))
	return held
}

// allButFirst narrows a test of names, so that it fails for the first n distinct ones that would pass it.
// The result is safe for concurrent use.
func allButFirst(n int, test func(string) bool) func(string) bool {
	var mu sync.Mutex
	first := map[string]bool{}
	return func(name string) bool {
		if !test(name) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if len(first) < n {
			first[name] = true
		}
		return !first[name]
	}
}

// stageStarts gives, for each stage of a rebuild, how many distinct steps come before it. A step begins a stage if
// the service has used its cache since the step before, since it may have let go of a lock, or taken another.
func (b *baseline) stageStarts() []int {
	starts := []int{0}
	if len(b.rebuildProbes) == 0 {
		return starts
	}
	probe := b.rebuildProbes[len(b.rebuildProbes)-1]
	events, steps := probe.eventsWhere(b.isOnLostKey), b.stepInstants(probe.traffic)
	for i := 1; i < len(steps) && len(starts) < maxStages; i++ {
		isBetween := func(e keyEvent) bool { return e.at.After(steps[i-1]) && !e.at.After(steps[i]) }
		if slices.ContainsFunc(events, isBetween) {
			starts = append(starts, i)
		}
	}
	return starts
}

// stepInstants says when each distinct step of one rebuild first came.
func (b *baseline) stepInstants(rebuild traffic) (instants []time.Time) {
	seen := map[string]bool{}
	add := func(step string, at time.Time) {
		if !seen[step] {
			seen[step] = true
			instants = append(instants, at)
		}
	}
	if b.seesRebuildQueries() {
		for _, q := range rebuild.queriesWhere(b.isRebuildQuery) {
			add(q.statement, q.sent)
		}
		return instants
	}
	for _, e := range rebuild.eventsWhere(b.isFillOfLostKey) {
		add(e.key.Name, e.at)
	}
	return instants
}
