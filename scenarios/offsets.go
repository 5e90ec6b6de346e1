package scenarios

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/units"
)

// An offsetRange is the settings of a stream or a batch that has count IDs after offset.
type offsetRange struct {
	offset, count *units.Count
	end           units.Count // the last ID, before scaling
}

// offsetRanges lists the ranges that have both an offset and a count.
func (c *config) offsetRanges() (ranges []offsetRange) {
	add := func(offset, count *units.Count) {
		if *offset > 0 && *count > 0 {
			ranges = append(ranges, offsetRange{offset, count, *offset + *count})
		}
	}
	for i := range c.Traffic {
		keys := &c.Traffic[i].Keys
		add(&keys.Offset, &keys.Uniform)
		add(&keys.Offset, &keys.Top)
	}
	if batch := c.Cache.Batch; batch != nil {
		add(&batch.Offset, &batch.Top)
	}
	return ranges
}

// scaleEnd corrects the count, once the offset is scaled, so that the range's end is scaled as an offset is.
// Ranges that touch then still touch. Were each count rounded by itself, a batch could grow by one ID,
// into the hottest key of the stream that follows it.
func (r offsetRange) scaleEnd(factor float64) {
	end := units.Count(math.Round(float64(r.end) * factor))
	*r.count = max(end-*r.offset, 1)
}

// checkOffsets refuses an offset that leads outside the catalogue.
func (s *Scenario) checkOffsets(v Variant) error {
	check := func(offset, count units.Count, path ...string) error {
		last := offset + max(count, 1)
		if offset == 0 || last <= v.Data.Products {
			return nil
		}
		err := fmt.Errorf("leads to ID %d, and data.products is %d", last, v.Data.Products)
		if s.Options.Scale != 1 {
			err = fmt.Errorf("at scale %v, %w", s.Options.Scale, err)
		}
		return v.ErrorAt(err, append(path, "offset")...)
	}
	for _, stream := range s.Traffic {
		keys := stream.Keys
		if !v.IsReference() && keys.Uniform > 0 {
			continue // data.products says nothing of which IDs a user's service has
		}
		if err := check(keys.Offset, max(keys.Uniform, keys.Top), "traffic", stream.Name, "keys"); err != nil {
			return err
		}
	}
	if batch := v.Cache.Batch; batch != nil {
		return check(batch.Offset, batch.Top, "cache", "batch")
	}
	return nil
}
