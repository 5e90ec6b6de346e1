package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Many requests ask for one lost key while its rebuild is held, so that a herd must form if nothing prevents it.
//
// A few rebuilds may be one for each instance, or all that a small pool of workers can run. A control tells them
// apart: the same burst, on distinct keys. If far more of those are rebuilt at once, the limit is one for the key.
//
// A read may rebuild several values, and protect only some. So a herd is held at each stage, and the worst is judged.

const herdSize = 40

// A herd is a burst of reads of one lost key.
type herd struct {
	heldBurst
	rebuilds int
}

func (a *auditor) checkStampede(ctx context.Context) result {
	return a.onLostKey(ctx, func(key string) (result, answers) {
		// A rebuild may take several steps at once, as with queries in parallel. One read alone shows how many.
		alone := a.holdBurst(ctx, []string{key}, 0)
		if alone.answers[0].isNotFound() {
			return result{}, alone.answers
		}
		return a.runHerds(ctx, max(len(alone.held), 1)), nil
	})
}

func (a *auditor) runHerds(ctx context.Context, stepsAtOnce int) result {
	var worst herd
	for stage, passedSteps := range a.baseline.stageStarts() {
		var held heldBurst
		problem := a.onLostKey(ctx, func(key string) (result, answers) {
			held = a.holdBurst(ctx, slices.Repeat([]string{key}, herdSize), passedSteps)
			return result{}, held.answers
		})
		if problem.status == finding.Unknown {
			return problem
		}
		rebuilds := a.baseline.rebuilds(held.traffic)
		if stage == 0 || len(held.held) > 0 && rebuilds >= worst.rebuilds {
			worst = herd{held, rebuilds}
		}
		if isWholeHerd(min(worst.rebuilds, worst.atOnce)) {
			break
		}
	}
	return a.judgeHerd(ctx, worst, stepsAtOnce)
}

func isWholeHerd(rebuilds int) bool { return 10*rebuilds >= 9*herdSize }

func (a *auditor) judgeHerd(ctx context.Context, herd herd, stepsAtOnce int) result {
	b := &a.baseline
	rebuilds, surely := herd.rebuilds, herd.rebuilds
	if !b.seesRebuildQueries() {
		// A fill that the service gave up on while it was held has no reply, and so is not in the traffic.
		rebuilds, surely = max(rebuilds, len(herd.held)/stepsAtOnce), herd.atOnce/stepsAtOnce
	}
	switch {
	case len(herd.held) == 0 && !b.seesRebuildQueries():
		return spoiled("The rebuild could not be held at its fill. %s", b.noRebuildQuery)
	case len(herd.held) == 0:
		return spoiled("No rebuild followed the loss of a key. Give keys that the service does not hold in its own memory.")
	case isWholeHerd(surely):
		return a.failStampede(herd.heldBurst, rebuilds, "")
	}

	controlSize := min(max(herdSize, 2*rebuilds), maxBurst)
	keys := a.lostKeys(ctx, controlSize)
	if len(keys) <= rebuilds {
		return a.tooFewKeys(controlSize)
	}
	control := a.holdBurst(ctx, keys, 0)
	a.keys.noteAbsent(control.answers)
	capacity := divideUp(control.atOnce, stepsAtOnce)
	switch {
	case 2*rebuilds <= capacity && len(herd.served()) == 0:
		return spoiled("Every request for the lost key failed, with %s.", herd.commonest().describe())
	case rebuilds == 1 && capacity > 1:
		return pass("%d requests came for one lost key, and it was rebuilt once.%s", herdSize, describeFailures(herd.answers))
	case 2*rebuilds <= capacity:
		return pass("%d requests came for one lost key, and it was rebuilt %d times, as by one request in each instance. "+
			"Distinct keys were rebuilt %d at once.%s", herdSize, rebuilds, capacity, describeFailures(herd.answers))
	case surely > 1 && 5*surely >= 4*capacity && capacity < len(keys):
		return a.failStampede(herd.heldBurst, rebuilds, ", as many as the service can run at once")
	case !b.seesRebuildQueries():
		return unknown("One lost key was stored %s, but holding a fill does not show whether its rebuilds overlap. %s",
			counted(rebuilds, "time", "times"), b.noRebuildQuery)
	case capacity <= 1:
		return unknown("The service runs one rebuild at a time, so no herd could form. " +
			"Start it with as many workers as it has in production.")
	}
	return unknown("One lost key was rebuilt %d times and distinct keys %d at once, which may be once for each of many "+
		"instances. Audit a few instances, and give at least %d keys.", rebuilds, capacity, 2*herdSize)
}

func describeFailures(all answers) string {
	failures := all.failures()
	if len(failures) == 0 {
		return ""
	}
	return fmt.Sprintf(" %d of the requests failed meanwhile, %s.", len(failures), failures.describe())
}

func (a *auditor) failStampede(herd heldBurst, rebuilds int, bound string) result {
	b := &a.baseline
	a.facts.Rebuilds = rebuilds
	what, instants := "it was rebuilt and stored %d times%s", herd.held
	if b.seesRebuildQueries() {
		statement, _ := b.mostRebuiltStatement(herd.traffic)
		isOfHerd := func(q query) bool { return q.statement == statement }
		what, instants = "they ran %d identical queries%s", queryInstants(herd.queriesWhere(isOfHerd))
	}
	plot := newTimePlot("Rebuilds of one lost key", finding.InCounts, herd.began)
	plot.addRunningCount("Rebuilds", true, instants, herd.end())
	plot.addRunningCount("Needed", false, herd.held[:1], herd.end())
	plot.addEvent("Rebuild held", herd.held[0], herd.released)
	return fail(&plot.Plot, "%d requests came for one lost key, and %s.%s",
		herdSize, fmt.Sprintf(what, rebuilds, bound), a.herdAtPeak())
}

// herdAtPeak says how many requests come for the hottest key during one rebuild.
func (a *auditor) herdAtPeak() string {
	const sampled = 10_000
	counts, _, err := a.client.plan.CountReads(a.client.reads, sampled)
	total := 0
	for _, n := range counts {
		total += n
	}
	if err != nil || total == 0 {
		return ""
	}
	share, took := shareOf(largest(counts), total), a.baseline.rebuildLatency()
	perSecond := a.baseline.peakRate * share
	text := fmt.Sprintf(
		" %s, if the hottest key takes %s and there are enough workers, a rebuild of %s would run %s times",
		a.atPeak(), format.Percent(share), format.Duration(took), about(1+perSecond*took.Seconds()))
	if took < herdHold/2 {
		text += fmt.Sprintf(", and one of %s, %s times", format.Duration(herdHold), about(1+perSecond*herdHold.Seconds()))
	}
	return text + "."
}
