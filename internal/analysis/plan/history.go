package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// History gives the reads of products that a variant's service is taken to have had before the run. They are those
// of the phase that a steady start names, or else those with which the run begins: what comes later is news to the
// service. It is nil if no mitigation learns from them.
func History(s *scenarios.Scenario, v scenarios.Variant) (cache.History, error) {
	learns := func(m cache.Mitigations) bool { return m.Fallback != nil || m.Warmup != nil }
	if !learns(v.Mitigations) && !learns(v.Standby) {
		return nil, nil
	}
	from, until := openingSecond(s)
	if startsSteady(v) {
		phase := s.SteadyPhase(v)
		from, until = phase.From, phase.Until
	}
	generated := *s
	generated.Traffic = slices.DeleteFunc(slices.Clone(s.Traffic), isTrace)
	t, err := newTraffic(&generated, true, true)
	if err != nil {
		return nil, err
	}

	var history cache.History // whose shares are rates until the end
	rates := t.rates(from, until)
	for _, b := range t.bands {
		reads := 0.0
		for i, share := range b.shares {
			reads += rates[i] * share * (1 - float64(t.streams[i].Writes))
		}
		if reads > 0 && b.after >= 0 && b.last <= t.products {
			history = append(history, cache.Popularity{First: catalog.ID(b.after) + 1, Last: catalog.ID(b.last), Share: reads})
		}
	}
	for _, stream := range s.Traffic {
		if isTrace(stream) && stream.From < until && cmp.Or(stream.Until, s.Duration) > from {
			traced, err := traceHistory(s.Plan(v, 0, record.Shard{}), stream)
			if err != nil {
				return nil, err
			}
			history = append(history, traced...)
		}
	}

	total := 0.0
	for _, p := range history {
		total += p.Share * float64(p.Last-p.First+1)
	}
	for i := range history {
		history[i].Share /= total
	}
	return history, nil
}

func isTrace(s loadgen.Stream) bool { return s.Keys.Trace != nil }

// openingSecond is the first second in which any stream reads products.
func openingSecond(s *scenarios.Scenario) (from, until time.Duration) {
	for from = 0; from < s.Duration; from += time.Second {
		until = from + time.Second
		readsProducts := func(stream loadgen.Stream) bool {
			sends := stream.Expected(from, until) > 0 || stream.Recorded() && stream.From < until
			return sends && stream.Keys.Absent == nil && stream.Writes < 1
		}
		if slices.ContainsFunc(s.Traffic, readsProducts) {
			break
		}
	}
	return from, until
}

// traceHistory gives the rates of a trace's products. Its past is not known, so its own reads stand for that, less
// one of each product: a read is then foreseen only if another is of the same product.
func traceHistory(p loadgen.Plan, stream loadgen.Stream) (history cache.History, _ error) {
	const mostReads = 2_000_000
	counts, span, err := p.CountReads(stream, mostReads)
	for id, count := range counts {
		if count > 1 && id >= 1 && id <= p.Keyspace {
			rate := float64(count-1) / max(span.Seconds(), 1)
			history = append(history, cache.Popularity{First: catalog.ID(id), Last: catalog.ID(id), Share: rate})
		}
	}
	slices.SortFunc(history, func(a, b cache.Popularity) int { return cmp.Compare(a.First, b.First) })
	return history, err
}
