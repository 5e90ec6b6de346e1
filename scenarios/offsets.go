package scenarios

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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

// An idSpan is the IDs in (after, last] that a stream asks for, or that the batch holds.
type idSpan struct {
	path        []string // of its settings
	after, last units.Count
	hasOffset   bool
}

func (s idSpan) overlaps(other idSpan) bool { return s.after < other.last && other.after < s.last }

// idSpans lists the spans in an order that a scale does not change. Each listed ID is one.
func (c *config) idSpans() (spans []idSpan) {
	add := func(offset, count units.Count, path ...string) {
		spans = append(spans, idSpan{path, offset, offset + count, offset > 0})
	}
	for _, stream := range c.Traffic {
		keys, path := stream.Keys, []string{"traffic", stream.Name, "keys"}
		_, ranked := keys.Exponent()
		if keys.Uniform > 0 || ranked && keys.File == "" {
			add(keys.Offset, cmp.Or(keys.Uniform, keys.Top, c.Data.Products-keys.Offset), path...)
		}
		for _, text := range keys.IDs {
			if id, err := strconv.ParseInt(text, 10, 64); err == nil {
				spans = append(spans, idSpan{path: path, after: units.Count(id - 1), last: units.Count(id)})
			}
		}
	}
	if batch := c.Cache.Batch; batch != nil {
		add(batch.Offset, batch.Top, "cache", "batch")
	}
	return spans
}

// checkStillApart refuses a scale at which an offset no longer keeps two spans apart. That happens because
// listed IDs are not scaled, and a range is never less than one ID.
func checkStillApart(before, after []idSpan, factor float64) error {
	for i, span := range after {
		if !span.hasOffset {
			continue
		}
		for j, other := range after {
			if span.overlaps(other) && !before[i].overlaps(before[j]) {
				reason := fmt.Sprintf("at scale %v is %d, which shares IDs with %s and so changes the load on them",
					factor, span.after, strings.Join(other.path, "."))
				return &scaleError{append(slices.Clip(span.path), "offset"), reason}
			}
		}
	}
	return nil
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
