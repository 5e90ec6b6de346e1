package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/loadgen"
)

// This file plays a network fault on Redis under steady reads, for redis_outage.go and redis_slow.go.

const (
	// leadIn is the calm before a fault, which also shows that the traffic passes the proxy.
	leadIn = 500 * time.Millisecond
	// faultMargin keeps the requests that met only the start or the end of a fault from being judged.
	faultMargin = 50 * time.Millisecond
	// A service with a local cache is also sent this many reads of lost keys, since only those need Redis.
	lostReads, leastLostReads = 24, 8
)

// A faultTrial is the plan of such an experiment.
type faultTrial struct {
	fault   chaos.Kinds
	rate    float64
	judged  time.Duration // how long the requests that are judged go on for
	linger  time.Duration // how long the fault goes on after them
	timeout time.Duration
}

// A faultObservation is what became of a faultTrial.
type faultObservation struct {
	observation
	from, until time.Time // of the fault
	// warm and lost are the reads that met the whole of it. lost is empty unless the service has a local cache.
	warm, lost answers
	calm       answers // the reads of warm keys before it
}

// playFault returns a problem in place of an observation if the fault cannot have reached the service.
func (a *auditor) playFault(ctx context.Context, trial faultTrial) (o faultObservation, problem *result) {
	judgedFrom := leadIn + faultMargin
	judgedUntil := judgedFrom + trial.judged
	step := chaos.Step{At: leadIn, For: faultMargin + trial.judged + trial.linger, Kinds: trial.fault}
	steps := steadyReads(a.keys.warm, requestsIn(step.At+step.For+leadIn, trial.rate, 1), trial.rate)
	if a.baseline.hasLocalCache {
		keys := a.lostKeys(ctx, lostReads)
		if len(keys) < leastLostReads {
			return o, new(a.tooFewKeys(leastLostReads))
		}
		steps = append(steps, loadgen.Step{Key: keys[0]})
		for _, read := range steadyReads(keys[1:], len(keys)-1, float64(len(keys))/trial.judged.Seconds()) {
			read.At += judgedFrom
			steps = append(steps, read)
		}
		slices.SortStableFunc(steps, func(x, y loadgen.Step) int { return cmp.Compare(x.At, y.At) })
	}

	script := a.begin(ctx, steps, trial.timeout)
	played := a.session.PlayFault(ctx, script.began, step)
	o.observation = script.wait()
	if played.Error != "" {
		return o, new(unknown("The fault proves nothing: %s.", played.Error))
	}

	o.from, o.until = o.began.Add(played.At), o.began.Add(played.Until)
	o.calm = o.where(func(read answer) bool { return read.At > 0 && read.ended().Before(o.from) })
	if usual := a.baseline.cachedLatency(); len(o.calm) > 0 && !isEasy(o.calm.latency(quickReads), 2*usual) {
		return o, new(spoiled("Reads were slow even before the fault. Run the audit on a quieter machine."))
	}
	a.baseline.markStandIns(o.answers)
	for i, read := range o.answers {
		switch {
		case read.At < judgedFrom || read.At >= judgedUntil:
		case slices.Contains(a.keys.warm, read.Key):
			o.warm = append(o.warm, read)
		default:
			a.recheckDenials(ctx, o.answers[i:i+1])
			o.lost = append(o.lost, o.answers[i])
		}
	}
	o.lost = slices.DeleteFunc(o.lost, answer.isNotFound)
	if a.baseline.hasLocalCache && len(o.lost) == 0 {
		return o, new(spoiled("Each key that the local cache did not hold was answered as not found, during the fault " +
			"and just after it. If those keys exist, the service hides its errors; if not, give real ones with --keys."))
	}
	return o, nil
}

// withStandIns completes a failure that may have counted stand-ins.
func (o faultObservation) withStandIns(found result) result {
	if slices.ContainsFunc(slices.Concat(o.warm, o.lost), answer.isStandIn) {
		found.evidence += standInAdvice
		found.eludesTimeline = true
	}
	return found
}

// latencyPlot draws every read of a trial, and those that isHarmed picks in another colour.
func (o faultObservation) latencyPlot(label, harm string, isHarmed func(answer) bool) *finding.Plot {
	plot := newTimePlot("Latency of each read", finding.InSeconds, o.began)
	plot.addLatencies("Answered", false, o.where(func(a answer) bool { return !isHarmed(a) }))
	plot.addLatencies(harm, true, o.where(isHarmed))
	plot.addEvent(label, o.from, o.until)
	return &plot.Plot
}
