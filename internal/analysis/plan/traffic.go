package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// Absent IDs lie here, above any catalogue; malformed ones at the negatives.
const absentFrom, absentUntil = 1 << 32, 1 << 40

// An idRange gives each ID in (after, last] the same share of a stream's requests.
// A stream's ranges are in rising order and do not overlap, and its IDs' shares sum to 1.
type idRange struct{ after, last, share float64 }

// holds reports whether all of a band's IDs are in the range.
func (r idRange) holds(b band) bool { return b.after >= r.after && b.last <= r.last }

// A band is the IDs in (after, last], which no stream or setting tells apart.
type band struct {
	after, last float64
	shares      []float64 // of each stream's requests, for one ID
}

// traffic is what every variant of a scenario is asked for.
type traffic struct {
	streams  []loadgen.Stream // each with a rate, even if its trace sets the timing
	bands    []band
	products float64  // the catalogue, grown to hold the keys of any trace
	notes    []string // what was assumed about traces
}

// newTraffic cuts the IDs into bands wherever a stream's share changes, or the
// catalogue, a preload or a batch ends. replayed says that traces end or loop as in a run,
// and exactIDs that the bands must name the very IDs that a list has.
func newTraffic(s *scenarios.Scenario, replayed, exactIDs bool) (*traffic, error) {
	t := &traffic{streams: slices.Clone(s.Traffic), products: float64(s.Variants[0].Data.Products)}
	ranges := make([][]idRange, len(t.streams))
	for i := range t.streams {
		var err error
		if stream := &t.streams[i]; stream.Keys.Trace != nil {
			ranges[i], err = t.readTrace(stream, s, replayed)
		} else {
			ranges[i], err = idRanges(stream.Keys, float64(s.Variants[0].Data.Products), exactIDs)
		}
		if err != nil {
			return nil, fmt.Errorf("traffic %s: %w", t.streams[i].Name, err)
		}
	}
	cuts := []float64{0, t.products}
	for _, v := range s.Variants {
		preloaded, batch := preloadRanges(v, t.products)
		cuts = append(cuts, preloaded, batch.after, batch.last)
	}
	for _, r := range slices.Concat(ranges...) {
		cuts = append(cuts, r.after, r.last)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	for i, last := range cuts[1:] {
		b := band{cuts[i], last, make([]float64, len(ranges))}
		for j := range ranges {
			for len(ranges[j]) > 0 && ranges[j][0].last < last {
				ranges[j] = ranges[j][1:]
			}
			if len(ranges[j]) > 0 && ranges[j][0].after < last {
				b.shares[j] = ranges[j][0].share
			}
		}
		t.bands = append(t.bands, b)
	}
	return t, nil
}

// preloadRanges gives the last ID that is preloaded with a whole TTL, and the IDs of the batch.
func preloadRanges(v scenarios.Variant, products float64) (preloaded float64, batch idRange) {
	if !startsSteady(v) {
		preloaded = float64(v.Cache.Preload.Of(units.Count(products)))
	}
	if b := v.Cache.Batch; b != nil {
		batch = idRange{after: float64(b.Offset), last: min(float64(b.Offset+b.Top), products)}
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

// idRanges gives the ranges of any keys but a trace's.
func idRanges(k loadgen.Keys, keyspace float64, exactIDs bool) ([]idRange, error) {
	offset := float64(k.Offset)
	switch {
	case k.Uniform > 0:
		return []idRange{{offset, offset + float64(k.Uniform), 1 / float64(k.Uniform)}}, nil
	case k.IDs != nil:
		return listRanges(k.IDs, keyspace, exactIDs), nil
	case k.Absent != nil:
		count := cmp.Or(float64(k.Absent.Count), absentUntil-absentFrom)
		if k.Absent.Malformed {
			return []idRange{{-absentFrom - count, -absentFrom, 1 / count}}, nil
		}
		return []idRange{{absentFrom, absentFrom + count, 1 / count}}, nil
	}
	keyspace -= offset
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
	ranges := zipfRanges(exponent, keyspace)
	for i := range ranges {
		ranges[i].after += offset
		ranges[i].last += offset
	}
	return ranges, nil
}

// A range is at most 1/ranksPerWidth of its rank wide, so its IDs are about equally popular.
const ranksPerWidth = 10

// zipfRanges gives each ID of a range the weight of the range's middle, rank^-exponent.
// The first twenty ranks, whose weights differ most, have a range each.
func zipfRanges(exponent, keys float64) (ranges []idRange) {
	for after := 0.0; after < keys; {
		last := min(after+max(1, math.Floor(after/ranksPerWidth)), keys)
		ranges = append(ranges, idRange{after, last, math.Pow((after+1+last)/2, -exponent)})
		after = last
	}
	total := 0.0
	for _, r := range ranges {
		total += r.share * (r.last - r.after)
	}
	return dividedBy(total, ranges)
}

// dividedBy turns the weights of ranges into shares, in place.
func dividedBy(total float64, ranges []idRange) []idRange {
	for i := range ranges {
		ranges[i].share /= total
	}
	return ranges
}

// listRanges gives the ranges of a list of IDs. Unless they must be exact, nearby IDs of a long
// list are moved together to keep the bands few, though never across the catalogue's end.
func listRanges(keys []string, keyspace float64, exact bool) (ranges []idRange) {
	shares := map[float64]float64{}
	for _, text := range keys {
		id := float64(min(max(loadgen.IDOf(text, int64(keyspace)), -absentUntil), absentUntil))
		shares[id] += 1 / float64(len(keys))
	}
	const longList = 100
	for _, id := range slices.Sorted(maps.Keys(shares)) {
		if len(ranges) > 0 && len(shares) > longList && !exact {
			r := &ranges[len(ranges)-1]
			nearby := id <= r.after+math.Abs(r.after)/ranksPerWidth
			if nearby && (id > keyspace) == (r.last > keyspace) {
				count := r.last - r.after
				r.share = (r.share*count + shares[id]) / (count + 1)
				r.last++
				continue
			}
		}
		ranges = append(ranges, idRange{id - 1, id, shares[id]})
	}
	return ranges
}
