package trace

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"
	"time"
)

// maxDistinct keeps a summary within about 2 GB.
const maxDistinct = 50_000_000

// A Summary says what a trace holds. It counts the requests that a replay would
// send, and holds none of their keys.
type Summary struct {
	Format       string `json:"format"`
	Requests     int64  `json:"requests"`
	Writes       int64  `json:"writes"` // of Requests
	DistinctKeys int64  `json:"distinct_keys"`
	KeysSeenOnce int64  `json:"keys_seen_once"`
	// TopKeyShare is the hottest key's share of the requests.
	TopKeyShare float64 `json:"top_key_share"`

	// Skew is the fitted Zipf exponent; nil when keys repeat too seldom to tell.
	Skew *float64 `json:"skew"`
	// SkewError is the widest gap between the fit and the trace, in the share of
	// requests that any number of the hottest keys get.
	SkewError *float64 `json:"skew_error"`

	// These three are nil for a trace with no times. Rates are per second.
	Seconds  *float64 `json:"duration_s"`
	MeanRate *float64 `json:"mean_rate"`
	PeakRate *int64   `json:"peak_rate"`
	// Late counts requests too far out of order to be sent at their own time.
	Late int64 `json:"late_requests"`

	SkippedLines int64  `json:"skipped_lines"`
	FirstSkipped string `json:"first_skipped,omitempty"`
	// WritesLeftOut and OthersLeftOut count readable lines that are not replayed.
	WritesLeftOut int64 `json:"writes_left_out"`
	OthersLeftOut int64 `json:"others_left_out"`
	// Operations counts the readable lines by method or command, replayed or not.
	Operations map[string]int64 `json:"operations,omitempty"`

	// Counts is the number of requests for each key, hottest first.
	Counts []int64 `json:"-"`
}

// Summarize reads a whole trace.
func Summarize(source Source) (Summary, error) {
	s := Summary{Operations: map[string]int64{}}
	r, err := open(source, s.Operations)
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()

	// Hashes stand for keys, so memory does not depend on their length. Among
	// maxDistinct keys the chance that any two collide is 1 in 15,000.
	counts, seed := map[uint64]int64{}, maphash.MakeSeed()
	var rate peakCounter
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Summary{}, err
		}
		counts[maphash.String(seed, e.Key)]++
		if len(counts) > maxDistinct {
			return Summary{}, fmt.Errorf("%s has more than 50 million distinct keys; summarize a part of it", source.File)
		}
		s.Requests++
		if e.Write {
			s.Writes++
		}
		rate.add(e.At)
	}
	s.Format, s.Late = r.Format(), r.buffer.late
	s.SkippedLines, s.FirstSkipped = r.Skipped()
	s.WritesLeftOut, s.OthersLeftOut = r.leftOut[opWrite], r.leftOut[opOther]
	s.setCounts(slices.AppendSeq(make([]int64, 0, len(counts)), maps.Values(counts)))
	if r.Timed() {
		length := rate.last
		if !r.buffer.subSecond { // the last stamp stands for its whole second
			length = length.Truncate(time.Second) + time.Second
		}
		s.Seconds, s.PeakRate = new(length.Seconds()), &rate.peak
		if length > 0 {
			s.MeanRate = new(float64(s.Requests) / length.Seconds())
		}
	}
	return s, nil
}

// A peakCounter finds the busiest second of times that come in order.
type peakCounter struct {
	last          time.Duration
	current, peak int64 // requests in the second of last, and in the busiest
}

func (p *peakCounter) add(at time.Duration) {
	if at/time.Second != p.last/time.Second {
		p.current = 0
	}
	p.current++
	p.last, p.peak = at, max(p.peak, p.current)
}

func (s *Summary) setCounts(counts []int64) {
	slices.Sort(counts)
	once, _ := slices.BinarySearch(counts, 2)
	slices.Reverse(counts)
	s.Counts, s.DistinctKeys, s.KeysSeenOnce = counts, int64(len(counts)), int64(once)
	s.TopKeyShare = float64(counts[0]) / float64(s.Requests)
	if skew, gap, ok := fitZipf(counts); ok {
		s.Skew, s.SkewError = &skew, &gap
	}
}
