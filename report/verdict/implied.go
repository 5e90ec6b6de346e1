package verdict

import (
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// leastAvailability is what a latency ceiling asks for beside itself. Errors
// are left out of latency, so a service could otherwise meet it by refusing.
const leastAvailability = 0.99

// implied returns the expectations that keep a dead service from passing.
func implied(h *record.Header, expect []record.Expectation) (more []record.Expectation) {
	if !slices.ContainsFunc(expect, func(e record.Expectation) bool { return e.Metric == record.Wrong }) {
		more = append(more, record.Expectation{Bound: record.Bound{Metric: record.Wrong, Below: &record.Limit{Value: 1}}, Total: true})
	}
	for _, e := range expect {
		if !e.Metric.IsLatency() || e.Below == nil || setsAvailability(h, expect, e) {
			continue
		}
		floor := record.Expectation{During: e.During, Each: e.Each, Bound: record.Bound{
			// Limits are strict, and exactly 99% is enough.
			Metric: record.Availability, Traffic: e.Traffic, Above: &record.Limit{Value: leastAvailability - 1e-15, Unit: record.Share},
		}}
		if !slices.ContainsFunc(more, func(m record.Expectation) bool { return m.Metric == floor.Metric && sameScope(m, floor) }) {
			more = append(more, floor)
		}
	}
	return more
}

func sameScope(a, b record.Expectation) bool {
	return a.During == b.During && a.Each == b.Each && slices.Equal(a.Traffic, b.Traffic)
}

// setsAvailability reports whether the variant says how many of the requests
// under a latency ceiling must be served. A word on another phase or stream
// does not count.
func setsAvailability(h *record.Header, expect []record.Expectation, ceiling record.Expectation) bool {
	span, _ := h.Phase(ceiling.During)
	return slices.ContainsFunc(expect, func(e record.Expectation) bool {
		own, _ := h.Phase(e.During)
		sharesStream := len(e.Traffic) == 0 || len(ceiling.Traffic) == 0 ||
			slices.ContainsFunc(e.Traffic, func(name string) bool { return slices.Contains(ceiling.Traffic, name) })
		isFloor := e.Metric == record.Availability || e.Metric == record.OK && e.Above != nil && e.Above.Unit == record.Share
		return isFloor && sharesStream && own.From < span.Until && span.From < own.Until
	})
}
