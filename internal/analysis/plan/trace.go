package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// A keyGroup is keys that each get the same number of a trace's requests, on average.
type keyGroup struct{ keys, meanCount float64 }

// traceNote says what was assumed about a trace.
const traceNote = "%s has %s requests for %s keys, and %s lines that could not be read. " +
	"%s: roughly %s in all, each taken to exist. " +
	"Only its counts are used, so bursts on one key hit more than is estimated. " +
	"Figures for a TTL that holds far more requests than the trace are rough."

// readTrace gives the ranges of a stream's trace, whose keys become the IDs from 1,
// hottest first. It also gives the stream the trace's rate and share of writes.
func (t *traffic) readTrace(stream *loadgen.Stream, s *scenarios.Scenario, replayed bool) ([]idRange, error) {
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
		if replayed {
			seconds := min(*summary.Seconds/speed, s.Duration.Seconds())
			end := stream.From + time.Duration(seconds*float64(time.Second))
			stream.Until = min(cmp.Or(stream.Until, end), end)
		}
	}

	groups, treatment := groupCounts(summary.Counts), "The run loops it, so no other key is asked for"
	loops := replayed && !recorded && stream.Expected(0, s.Duration) > requests
	if !loops {
		groups, treatment = fitPopulation(summary.Counts), "It is taken as a sample, so keys that it never saw are added"
	}
	var ranges []idRange
	var keys, total float64
	for _, g := range groups {
		ranges = append(ranges, idRange{keys, keys + g.keys, g.meanCount})
		keys += g.keys
		total += g.keys * g.meanCount
	}
	t.products = max(t.products, math.Ceil(keys))
	t.notes = append(t.notes, fmt.Sprintf(traceNote, filepath.Base(stream.Keys.Trace.File), format.Number(requests),
		format.Number(float64(summary.DistinctKeys)), format.Count(summary.SkippedLines), treatment, format.Number(keys)))
	return dividedBy(total, ranges), nil
}

// groupCounts groups the counts, hottest first, that are within a twentieth of each other.
func groupCounts(counts []int64) (groups []keyGroup) {
	for len(counts) > 0 {
		n, sum := 0, int64(0)
		for ; n < len(counts) && 20*counts[n] >= 19*counts[0]; n++ {
			sum += counts[n]
		}
		groups = append(groups, keyGroup{float64(n), float64(sum) / float64(n)})
		counts = counts[n:]
	}
	return groups
}

// fitPopulation estimates the keys from which the counts were sampled, hottest first.
//
// A large count is close to its key's mean, and is taken as it is. A small one is
// mostly luck: of the keys seen once, many are far rarer, and stand for others that
// were never seen. So the small counts are fitted as a mixture of Poisson counts, on
// a fixed grid of means. A key of mean μ that was seen at all has the count c with
// the zero-truncated chance
//
//	P(c | μ) = μ^c / c! / (exp(μ) - 1)
//
// Each round of expectation maximisation shares the keys seen c times among the
// means, in proportion to seenOfMean × P(c | μ). seenOfMean therefore sums to the
// keys seen. A key is seen with the chance 1 - exp(-μ), and dividing by that adds
// the unseen ones.
func fitPopulation(counts []int64) []keyGroup {
	const largeCount, leastMean, gridRatio, rounds, negligibleKeys = 32, 0.01, 1.25, 500, 0.01
	firstSmall := sort.Search(len(counts), func(i int) bool { return counts[i] < largeCount })
	var seenWithCount [largeCount]float64
	for _, c := range counts[firstSmall:] {
		seenWithCount[c]++
	}
	var means []float64
	var chances [][largeCount]float64 // P(c | μ), by mean and then by count
	for mean := float64(largeCount); mean > leastMean; mean /= gridRatio {
		chance := [largeCount]float64{1 / math.Expm1(mean)}
		for c := 1; c < largeCount; c++ {
			chance[c] = chance[c-1] * mean / float64(c)
		}
		means, chances = append(means, mean), append(chances, chance)
	}
	seenOfMean := slices.Repeat([]float64{1}, len(means))
	for range rounds {
		next := make([]float64, len(means))
		for c := 1; c < largeCount; c++ {
			total := math.SmallestNonzeroFloat64
			for j := range means {
				total += seenOfMean[j] * chances[j][c]
			}
			for j := range means {
				next[j] += seenWithCount[c] * (seenOfMean[j] * chances[j][c] / total)
			}
		}
		seenOfMean = next
	}
	groups := groupCounts(counts[:firstSmall])
	for j, mean := range means {
		if keys := seenOfMean[j] / atLeastOne(mean); keys > negligibleKeys {
			groups = append(groups, keyGroup{keys, mean})
		}
	}
	return groups
}
