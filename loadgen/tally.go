package loadgen

import (
	"maps"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// An interval is divided into at most 1<<slotBits slots of time.
const slotBits = 8

// A tally holds one stream's counts and samples of an open interval.
type tally struct {
	offered, writes, completed, retries, retriesRefused, resent, poolWaits, stale int64

	outcomes [len(outcomeMetrics)]int64
	causes   [len(causeMetrics)]int64
	statuses counter[uint16]
	failures counter[Result]

	// inFlight counts the requests that have not ended, by the slot of their
	// scheduled instant. When a run stops early, it tells those that are past
	// their timeout from those that are not, with no record of each request.
	inFlight [1 << slotBits]int32

	latency, lag, staleness samples

	preview *record.Stream // the latest provisional figures
}

// A counter counts the few distinct values that an interval sees. For so few, a
// search is quicker than a map.
type counter[T comparable] []counted[T]

type counted[T comparable] struct {
	value T
	n     int64
}

func (c *counter[T]) add(value T) {
	for i := range *c {
		if entry := &(*c)[i]; entry.value == value {
			entry.n++
			return
		}
	}
	*c = append(*c, counted[T]{value, 1})
}

// byName gives the counts as a record holds them: nil if there are none.
func (c counter[T]) byName(name func(T) string) map[string]int64 {
	if len(c) == 0 {
		return nil
	}
	counts := map[string]int64{}
	for _, entry := range c {
		counts[name(entry.value)] += entry.n
	}
	return counts
}

// end counts a request that ended within its timeout.
func (t *tally) end(free *freeList, result Result, latency time.Duration) {
	t.outcomes[result.Outcome]++
	if result.Status != 0 {
		t.statuses.add(result.Status)
	}
	switch result.Outcome {
	case Failed:
		t.causes[result.Cause]++
		t.failures.add(Result{Cause: result.Cause, Status: result.Status, Reason: result.Reason})
	case Unsent: // it has no latency
	default:
		t.latency.add(free, latency)
	}
	if result.Outcome == OK && result.Stale > 0 {
		t.stale++
		t.staleness.add(free, result.Stale)
	}
}

// inFlightFrom counts the requests that have not ended, of this slot and later ones.
func (t *tally) inFlightFrom(slot int) (n int64) {
	for _, count := range t.inFlight[min(slot, len(t.inFlight)):] {
		n += int64(count)
	}
	return n
}

// counts gives the figures so far. Of the requests with no outcome, the given number are
// unfinished and the rest have timed out.
func (t *tally) counts(unfinished int64) map[record.Metric]int64 {
	counts := map[record.Metric]int64{
		record.Offered: t.offered, record.Writes: t.writes, record.Stale: t.stale, record.Completed: t.completed,
		record.Retries: t.retries, record.RetriesRefused: t.retriesRefused,
		record.Resent: t.resent, record.PoolWaits: t.poolWaits,
		record.Unfinished: unfinished, record.TimedOut: t.offered - unfinished,
	}
	for outcome, metric := range outcomeMetrics {
		counts[metric] = t.outcomes[outcome]
		counts[record.TimedOut] -= t.outcomes[outcome]
	}
	for cause := Refused; cause <= Malformed; cause++ {
		counts[causeMetrics[cause]] = t.causes[cause]
	}
	maps.DeleteFunc(counts, func(_ record.Metric, n int64) bool { return n == 0 })
	return counts
}

// freeze gives the final figures, and uses the tally up.
func (t *tally) freeze(free *freeList, timeout time.Duration, unfinished int64) record.Stream {
	counts := t.counts(unfinished)
	t.latency.addMany(free, timeout, counts[record.TimedOut])
	return record.Stream{
		Counts:    counts,
		Latency:   t.latency.freeze(free),
		Lag:       t.lag.freeze(free),
		Staleness: t.staleness.freeze(free),
		Statuses:  t.statuses.byName(func(status uint16) string { return strconv.Itoa(int(status)) }),
		Causes:    t.failures.byName(Result.describeFailure),
	}
}

// provisional is freeze for a tally that stays open. A long timeout keeps hundreds
// open with nothing happening in them, so it is recomputed only after a change.
func (t *tally) provisional(free *freeList, timeout time.Duration, unfinished int64) record.Stream {
	if t.preview == nil || !maps.Equal(t.preview.Counts, t.counts(unfinished)) {
		copied := *t
		copied.latency, copied.lag, copied.staleness = t.latency.clone(free), t.lag.clone(free), t.staleness.clone(free)
		t.preview = new(copied.freeze(free, timeout, unfinished))
	}
	return *t.preview
}
