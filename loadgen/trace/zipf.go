package trace

import (
	"cmp"
	"math"
	"slices"
)

const (
	maxSkew     = 5.0
	maxKeyspace = 1e12
	// With fewer requests for the hottest key, any exponent fits about as well.
	minTopCount = 5
)

// fitZipf fits an exponent to request counts, hottest first, and returns the
// widest gap between the two cumulative curves.
//
// A line through log rank and log count is biased: in a sample, the keys are
// ranked by luck as well as popularity, and most of the tail is never seen. So
// the counts are compared with what a sample of the same size would look like
// once sorted, from a key space just large enough to show as many keys. Each
// request weighs the same, so the fit is best where the traffic is.
func fitZipf(counts []int64) (skew, gap float64, ok bool) {
	if len(counts) < 2 || counts[0] < minTopCount {
		return 0, 0, false
	}
	seen := make([]keyGroup, 0, 64)
	requests := 0.0
	for i, n := range counts {
		if i == 0 || n != counts[i-1] {
			seen = append(seen, keyGroup{requests: float64(n)})
		}
		seen[len(seen)-1].keys++
		requests += float64(n)
	}
	distinct := float64(len(counts))
	observed := bandShares(seen, distinct)
	model := func(skew float64) []float64 {
		return bandShares(sampledCounts(expectedCounts(skew, requests, distinct)), distinct)
	}
	// The least cross-entropy is the greatest likelihood of the observed shares.
	skew = minimize(func(skew float64) (entropy float64) {
		for i, share := range model(skew) {
			entropy -= observed[i] * math.Log(max(share, 1e-12))
		}
		return entropy
	})
	difference := 0.0
	for i, share := range model(skew) {
		difference += observed[i] - share
		gap = max(gap, math.Abs(difference))
	}
	return math.Round(skew*1e3) / 1e3, math.Round(gap*1e4) / 1e4, true
}

// A keyGroup is some keys that each get the same number of requests.
type keyGroup struct{ keys, requests float64 }

// bandShares returns the share of requests that goes to rank 1, rank 2, ranks 3-4,
// 5-8 and so on. The band that holds rank last takes all the rest.
func bandShares(hottestFirst []keyGroup, last float64) []float64 {
	bands := make([]float64, int(math.Ceil(math.Log2(last)))+1)
	band, rank, total := 0, 0.0, 0.0
	for _, g := range hottestFirst {
		total += g.keys * g.requests
		for ; band < len(bands)-1 && rank+g.keys > math.Ldexp(1, band); band++ {
			fits := math.Ldexp(1, band) - rank
			bands[band] += fits * g.requests
			rank, g.keys = rank+fits, g.keys-fits
		}
		bands[band] += g.keys * g.requests
		rank += g.keys
	}
	for i := range bands {
		bands[i] /= total
	}
	return bands
}

// expectedCounts returns the mean counts under a Zipf law, over the key space in
// which that many requests are expected to touch that many distinct keys.
func expectedCounts(skew, requests, distinct float64) []keyGroup {
	var groups []keyGroup
	low, high := distinct, maxKeyspace
	for range 24 { // a bisection of the key space's logarithm
		keyspace := math.Sqrt(low * high)
		groups = zipfGroups(groups[:0], skew, keyspace, requests)
		touched := 0.0
		for _, g := range groups {
			// A key with a Poisson count of mean m is seen with probability 1 - e^-m.
			touched -= g.keys * math.Expm1(-g.requests)
		}
		if touched < distinct {
			low = keyspace
		} else {
			high = keyspace
		}
	}
	return groups
}

// zipfGroups lumps together ranks within a tenth of each other.
func zipfGroups(groups []keyGroup, skew, keyspace, requests float64) []keyGroup {
	total := 0.0
	for rank := 0.0; rank < keyspace; {
		keys := min(math.Ceil((rank+1)/10), keyspace-rank)
		weight := math.Pow(rank+(max(keys, 1)+1)/2, -skew)
		groups = append(groups, keyGroup{keys, weight})
		total += keys * weight
		rank += keys
	}
	for i := range groups {
		groups[i].requests *= requests / total
	}
	return groups
}

// sampledCounts turns mean counts into the counts that a sample shows, hottest first.
// Each count is Poisson, which for a large mean is taken as normal.
func sampledCounts(means []keyGroup) []keyGroup {
	const nearlyNormal, quantiles = 50, 64
	var counts []keyGroup
	var small [2 * nearlyNormal]float64
	for _, g := range means {
		if g.requests >= nearlyNormal {
			for i := range quantiles {
				z := math.Sqrt2 * math.Erfinv(float64(2*i+1)/quantiles-1)
				counts = append(counts, keyGroup{g.keys / quantiles, g.requests + z*math.Sqrt(g.requests)})
			}
			continue
		}
		poisson := math.Exp(-g.requests)
		for n := 1; n < len(small); n++ {
			poisson *= g.requests / float64(n)
			small[n] += g.keys * poisson
		}
	}
	for n, keys := range small {
		counts = append(counts, keyGroup{keys, float64(n)})
	}
	slices.SortFunc(counts, func(a, b keyGroup) int { return cmp.Compare(b.requests, a.requests) })
	return counts
}

// minimize searches 0..maxSkew on ever finer grids; the loss can have flat
// stretches that would mislead a bisection.
func minimize(loss func(float64) float64) float64 {
	best, bestLoss := 0.0, math.Inf(1)
	low, high := 0.0, maxSkew
	for step := 0.25; step > 0.0005; step /= 4 {
		for x := low; x <= high; x += step {
			if y := loss(x); y < bestLoss {
				best, bestLoss = x, y
			}
		}
		low, high = max(best-step, 0), min(best+step, maxSkew)
	}
	return best
}
