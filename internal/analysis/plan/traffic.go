package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Absent IDs lie here, above any catalogue; malformed ones at the negatives.
const absentFrom, absentUntil = 1 << 32, 1 << 40

// A span gives each ID in (after, last] the same share of a stream's requests.
type span struct{ after, last, each float64 }

// A band is IDs that no stream or setting tells apart.
type band struct {
	after, last float64
	shares      []float64 // of each stream, for one ID
}

type traffic struct {
	streams  []loadgen.Stream // each with a rate, even if its trace sets the timing
	bands    []band
	products float64
	notes    []string
}

func newTraffic(s *scenarios.Scenario, replayed bool) (*traffic, error) {
	t := &traffic{streams: slices.Clone(s.Traffic), products: float64(s.Variants[0].Data.Products)}
	spans := make([][]span, len(t.streams))
	for i := range t.streams {
		var err error
		if stream := &t.streams[i]; stream.Keys.Trace != nil {
			spans[i], err = t.traced(stream, s, replayed)
		} else {
			spans[i], err = spansOf(stream.Keys, float64(s.Variants[0].Data.Products))
		}
		if err != nil {
			return nil, fmt.Errorf("traffic %s: %w", t.streams[i].Name, err)
		}
	}
	cuts := []float64{0, t.products}
	for _, v := range s.Variants {
		preloaded, batch := warmed(v, t.products)
		cuts = append(cuts, preloaded, batch)
	}
	for _, one := range slices.Concat(spans...) {
		cuts = append(cuts, one.after, one.last)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	for i, last := range cuts[1:] {
		b := band{cuts[i], last, make([]float64, len(spans))}
		for j := range spans {
			for len(spans[j]) > 0 && spans[j][0].last < last {
				spans[j] = spans[j][1:]
			}
			if len(spans[j]) > 0 && spans[j][0].after < last {
				b.shares[j] = spans[j][0].each
			}
		}
		t.bands = append(t.bands, b)
	}
	return t, nil
}

// warmed is how many of the top products are preloaded, and how many are in the batch.
func warmed(v scenarios.Variant, products float64) (preloaded, batch float64) {
	if preloaded = min(float64(v.Cache.Preload.Top), products); v.Cache.Preload.All {
		preloaded = products
	}
	if b := v.Cache.Batch; b != nil {
		batch = min(float64(b.Top), products)
	}
	return preloaded, batch
}

// rates gives each stream's mean rate over a stretch that lies on one side of t=0.
func (t *traffic) rates(from, until time.Duration) []float64 {
	rates := make([]float64, len(t.streams))
	for i, s := range t.streams {
		if from < 0 {
			rates[i] = s.RateAt(0)
		} else {
			rates[i] = s.Expected(from, until) / (until - from).Seconds()
		}
	}
	return rates
}

// spansOf lists the spans of any keys but a trace's, in order.
func spansOf(k loadgen.Keys, keyspace float64) ([]span, error) {
	switch {
	case k.Uniform > 0:
		return []span{{0, float64(k.Uniform), 1 / float64(k.Uniform)}}, nil
	case k.IDs != nil:
		return listed(k.IDs, keyspace), nil
	case k.Absent != nil:
		count := cmp.Or(float64(k.Absent.Count), absentUntil-absentFrom)
		if k.Absent.Malformed {
			return []span{{-absentFrom - count, -absentFrom, 1 / count}}, nil
		}
		return []span{{absentFrom, absentFrom + count, 1 / count}}, nil
	}
	if k.File != "" {
		names, err := loadgen.ReadKeys(k.File)
		if err != nil {
			return nil, err
		}
		keyspace = float64(len(names))
	}
	if k.Top > 0 {
		keyspace = min(keyspace, float64(k.Top))
	}
	exponent, _ := k.Exponent()
	return zipf(exponent, keyspace), nil
}

// bandEnd makes bands of single ranks at first, and then a tenth of their rank wide.
func bandEnd(after float64) float64 { return after + max(1, math.Floor(after/10)) }

func zipf(exponent, keys float64) (spans []span) {
	total := 0.0
	for after := 0.0; after < keys; after = bandEnd(after) {
		last := min(bandEnd(after), keys)
		weight := math.Pow((after+1+last)/2, -exponent)
		spans, total = append(spans, span{after, last, weight}), total+weight*(last-after)
	}
	for i := range spans {
		spans[i].each /= total
	}
	return spans
}

func listed(keys []string, keyspace float64) (spans []span) {
	shares := map[float64]float64{}
	for i, text := range keys {
		id := max(keyspace-float64(i), 1) // text stands for some product
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			id = float64(min(max(n, -absentUntil), absentUntil))
		}
		shares[id] += 1 / float64(len(keys))
	}
	// A long list is packed into runs of neighbours, to keep the bands few.
	const longList = 100
	for _, id := range slices.Sorted(maps.Keys(shares)) {
		if n := len(spans) - 1; n >= 0 && len(shares) > longList {
			s := &spans[n]
			if count := s.last - s.after; id <= s.after+math.Abs(s.after)/10 && (id > keyspace) == (s.last > keyspace) {
				s.last, s.each = s.last+1, (s.each*count+shares[id])/(count+1)
				continue
			}
		}
		spans = append(spans, span{id - 1, id, shares[id]})
	}
	return spans
}
