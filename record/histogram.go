package record

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"
)

// Longest is the longest time that a histogram holds.
const Longest = time.Hour

// Every histogram has HdrHistogram's buckets at three significant digits, the
// narrowest 512 ns wide. Stored records depend on it.
//
// A value is first counted in units of 2^unitBits ns. The first 2×2^halfBits units have a bucket
// each. From there on, each doubling of the value (an octave) has 2^halfBits buckets, twice as
// wide as the last octave's. So no bucket up there is wider than 1/1024 of its value.
const (
	digits   = 3
	unitBits = 9
	halfBits = 10
	buckets  = 24 << halfBits
)

// NewLive returns a histogram to record nanoseconds into.
func NewLive() *hdrhistogram.Histogram { return hdrhistogram.New(1<<unitBits, int64(Longest), digits) }

// A Histogram is a finished HdrHistogram with its empty buckets left out, so
// that a long run can keep one for each interval. The zero value is empty.
type Histogram struct {
	packed []byte // varint pairs: distance from the previous bucket, count
	count  int64
}

// sparse spares Freeze the library's Export, which copies all 200 KB of a live
// histogram: garbage that would make a long run larger than a short one.
var sparse = sync.Pool{New: func() any { return hdrhistogram.NewPacked(1<<unitBits, int64(Longest), digits) }}

// Freeze copies a live histogram.
func Freeze(live *hdrhistogram.Histogram) Histogram {
	used := sparse.Get().(*hdrhistogram.PackedHistogram)
	defer sparse.Put(used)
	used.Reset()
	used.MergeFrom(live)
	p := packer{Histogram: Histogram{packed: slices.Grow([]byte(nil), 3*int(used.Populated()))}}
	for value, count := range used.ForEachBucket {
		p.add(bucketOf(value), count)
	}
	return p.Histogram
}

// HistogramOf returns the histogram of so many samples at each duration.
func HistogramOf(samples map[time.Duration]int64) Histogram {
	live := NewLive()
	for d, n := range samples {
		_ = live.RecordValues(int64(min(max(d, 0), Longest)), n) // in range, so it cannot fail
	}
	return Freeze(live)
}

// A packer builds a Histogram from buckets in rising order.
type packer struct {
	Histogram
	previous int
}

func (p *packer) add(index int, count int64) {
	if count > 0 {
		p.packed = binary.AppendUvarint(binary.AppendUvarint(p.packed, uint64(index-p.previous)), uint64(count))
		p.count, p.previous = p.count+count, index
	}
}

// A cursor is a position in a packed histogram.
type cursor struct {
	offset int // of the next bucket's bytes
	index  int // of this bucket
	count  int64
}

func (c cursor) next(packed []byte) cursor {
	step, a := binary.Uvarint(packed[c.offset:])
	count, b := binary.Uvarint(packed[c.offset+a:])
	return cursor{c.offset + a + b, c.index + int(step), int64(count)}
}

// buckets yields the index and count of each bucket that is not empty.
func (h Histogram) buckets(yield func(index int, count int64) bool) {
	for at := (cursor{}); at.offset < len(h.packed); {
		if step, count := h.packed[at.offset], h.packed[at.offset+1]; step|count < 0x80 {
			at = cursor{at.offset + 2, at.index + int(step), int64(count)} // two varints of one byte, as most are
		} else {
			at = at.next(h.packed)
		}
		if !yield(at.index, at.count) {
			return
		}
	}
}

// bucketOf gives the index of the bucket that holds a value in nanoseconds.
func bucketOf(value int64) int {
	steps := int(value >> unitBits)
	octave := max(bits.Len(uint(steps))-halfBits-1, 0)
	return octave<<halfBits + steps>>octave
}

// upperEdge is the largest value in a bucket, which HdrHistogram reports.
func upperEdge(index int) time.Duration {
	octave := max(index>>halfBits-1, 0)
	return time.Duration(index-octave<<halfBits+1)<<(octave+unitBits) - 1
}

// Sum adds histograms, bucket by bucket.
func Sum(histograms ...Histogram) Histogram {
	if len(histograms) == 1 {
		return histograms[0]
	}
	sum := adders.Get().(*adder)
	defer adders.Put(sum)
	used := 0
	for _, h := range histograms {
		for index, count := range h.buckets {
			sum.counts[index] += count
			used = max(used, index+1)
		}
	}
	p := packer{Histogram: Histogram{packed: sum.packed[:0]}}
	for index, count := range sum.counts[:used] {
		p.add(index, count)
	}
	clear(sum.counts[:used])
	sum.packed = p.packed
	return Histogram{append([]byte(nil), p.packed...), p.count}
}

// An adder is Sum's working space. A long report adds up millions of histograms.
type adder struct {
	counts [buckets]int64
	packed []byte
}

var adders = sync.Pool{New: func() any { return new(adder) }}

// All yields each bucket's upper edge and count, shortest first.
func (h Histogram) All() iter.Seq2[time.Duration, int64] {
	return func(yield func(time.Duration, int64) bool) {
		h.buckets(func(index int, count int64) bool { return yield(upperEdge(index), count) })
	}
}

// Count is the number of samples.
func (h Histogram) Count() int64 { return h.count }

// CountIf is the number of samples whose bucket's upper edge passes a test.
func (h Histogram) CountIf(test func(time.Duration) bool) (n int64) {
	for edge, count := range h.All() {
		if test(edge) {
			n += count
		}
	}
	return n
}

// CountOver is the number of samples that are longer than limit.
func (h Histogram) CountOver(limit time.Duration) int64 {
	return h.CountIf(func(d time.Duration) bool { return d > limit })
}

// IsZero reports whether there are no samples.
func (h Histogram) IsZero() bool { return h.count == 0 }

// Percentile takes 0 to 100 and gives 0 when there are no samples. It rounds
// the rank up, as Java's HdrHistogram does, so that it never understates a latency.
func (h Histogram) Percentile(p float64) time.Duration { return h.Percentiles(p)[0] }

// Percentiles finds several in one pass. They must be in rising order.
func (h Histogram) Percentiles(ps ...float64) []time.Duration {
	values := make([]time.Duration, len(ps))
	var at cursor
	var seen int64
	for i, p := range ps {
		rank := h.Rank(p)
		for seen < rank && at.offset < len(h.packed) {
			at = at.next(h.packed)
			seen += at.count
		}
		if seen > 0 {
			values[i] = upperEdge(at.index)
		}
	}
	return values
}

// Rank is the place of a percentile's sample, counting from 1 for the shortest.
func (h Histogram) Rank(p float64) int64 {
	// The last factor absorbs rounding error, which would put 99.9% of 10,000 at rank 9,991.
	return max(int64(math.Ceil(p/100*float64(h.count)*(1-1e-14))), 1)
}

// Max is the longest sample.
func (h Histogram) Max() time.Duration { return h.Percentile(100) }

// Mean is the average sample.
func (h Histogram) Mean() time.Duration {
	var sum float64
	for d, count := range h.All() {
		sum += float64(d) * float64(count)
	}
	return time.Duration(sum / float64(max(h.count, 1)))
}

// Live returns a copy that can be recorded into or logged.
func (h Histogram) Live() *hdrhistogram.Histogram {
	live := NewLive()
	for d, count := range h.All() {
		_ = live.RecordValues(int64(d), count) // its own bucket, so it cannot fail
	}
	return live
}

// MarshalText writes the packed buckets in base64.
func (h Histogram) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, h.packed), nil
}

// UnmarshalText reads and checks what MarshalText wrote.
func (h *Histogram) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*h = Histogram{packed: packed}
	var index uint64
	for len(packed) > 0 {
		step, a := binary.Uvarint(packed)
		count, b := binary.Uvarint(packed[max(a, 0):])
		badIndex := step >= buckets-index || step == 0 && h.count > 0
		badCount := count == 0 || count > 1<<48
		if a <= 0 || b <= 0 || badIndex || badCount {
			return errors.New("damaged histogram")
		}
		packed, index = packed[a+b:], index+step
		h.count += int64(count)
	}
	return nil
}
