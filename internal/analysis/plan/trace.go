package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// A crowd is keys that each get the same number of a trace's requests, on average.
type crowd struct{ keys, each float64 }

// traced reads a stream's trace, and gives the stream its rate and share of writes.
func (t *traffic) traced(stream *loadgen.Stream, s *scenarios.Scenario, replayed bool) ([]span, error) {
	summary, err := trace.Summarize(*stream.Keys.Trace)
	if err != nil {
		return nil, err
	}
	requests := float64(summary.Requests)
	stream.Writes += (1 - stream.Writes) * units.Ratio(float64(summary.Writes)/requests)
	recorded := stream.Recorded()
	if recorded {
		if summary.MeanRate == nil {
			return nil, errors.New("its trace holds no times to take a rate from; give it one with --rate, or in the scenario")
		}
		speed := cmp.Or(stream.Keys.Speed, 1)
		stream.Rate = loadgen.Steady(units.Rate(*summary.MeanRate * speed))
		if ends := stream.From + duration(min(*summary.Seconds/speed, s.Duration.Seconds())); replayed {
			stream.Until = min(cmp.Or(stream.Until, ends), ends)
		}
	}

	crowds := counted(summary.Counts)
	how := "The run loops it, so no other key is asked for"
	if !replayed || recorded || stream.Expected(0, s.Duration) <= requests {
		crowds, how = population(summary.Counts), "It is taken as a sample, so keys that it never saw are added"
	}
	var spans []span
	keys, total := 0.0, 0.0
	for _, c := range crowds {
		spans = append(spans, span{keys, keys + c.keys, c.each})
		keys, total = keys+c.keys, total+c.keys*c.each
	}
	for i := range spans {
		spans[i].each /= total
	}
	t.products = max(t.products, math.Ceil(keys))
	t.notes = append(t.notes, fmt.Sprintf("%s has %s requests for %s keys, and %s lines that could not be read. %s: roughly %s in all, each taken to exist. "+
		"Only its counts are used, so bursts on one key hit more than is estimated. Figures for a TTL that holds far more requests than the trace are rough.",
		filepath.Base(stream.Keys.Trace.File), format.Number(requests), format.Number(float64(summary.DistinctKeys)), format.Count(summary.SkippedLines), how, format.Number(keys)))
	return spans, nil
}

// counted lumps together counts, hottest first, that are within a twentieth of each other.
func counted(counts []int64) (crowds []crowd) {
	for len(counts) > 0 {
		n, sum := 0, int64(0)
		for ; n < len(counts) && 20*counts[n] >= 19*counts[0]; n++ {
			sum += counts[n]
		}
		crowds, counts = append(crowds, crowd{float64(n), float64(sum) / float64(n)}), counts[n:]
	}
	return crowds
}

// population finds the keys from which the counts were sampled, hottest first.
// A small count is mostly luck: of the keys seen once, many are far rarer, and
// stand for others that were never seen. So those are fitted, by expectation
// maximisation, as a mixture of Poisson counts of which zeros are not seen.
func population(counts []int64) []crowd {
	const reliable, rarest, rounds = 32, 0.01, 500
	small, _ := slices.BinarySearchFunc(counts, reliable-1, func(c, limit int64) int { return cmp.Compare(limit, c) })
	var seen [reliable]float64
	for _, c := range counts[small:] {
		seen[c]++
	}
	var means, found []float64 // found is the keys of each mean that the trace saw
	var chances [][reliable]float64
	for mean := float64(reliable); mean > rarest; mean /= 1.25 {
		chance := [reliable]float64{1 / math.Expm1(mean)}
		for c := 1; c < reliable; c++ {
			chance[c] = chance[c-1] * mean / float64(c)
		}
		means, found, chances = append(means, mean), append(found, 1), append(chances, chance)
	}
	for range rounds {
		next := make([]float64, len(found))
		for c := 1; c < reliable; c++ {
			all := math.SmallestNonzeroFloat64
			for j := range found {
				all += found[j] * chances[j][c]
			}
			for j := range found {
				next[j] += seen[c] * (found[j] * chances[j][c] / all)
			}
		}
		found = next
	}
	crowds := counted(counts[:small])
	for j, mean := range means {
		if keys := found[j] / -math.Expm1(-mean); keys > 0.01 {
			crowds = append(crowds, crowd{keys, mean})
		}
	}
	return crowds
}
