package loadgen

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/random"
	"github.com/cachedrill/cachedrill/record"
)

// extraRanks is how far past the keys wanted each stream's are weighed, since a
// key can be popular by the sum of several streams and lead none of them.
const extraRanks = 1000

// PopularKeys gives the n keys that all streams and shards together read most in
// [from, until), most popular first, as the service gets them. It gives fewer if
// there are fewer. Absent IDs are left out, since no cache holds them.
//
// Generated keys are ranked by their expected counts, so the answer does not
// depend on the seed. A trace's are counted.
func (p Plan) PopularKeys(n int64, from, until time.Duration) ([]string, error) {
	reads := map[string]float64{}
	for _, s := range p.Streams {
		var err error
		if s.Keys.Trace != nil {
			err = p.eachRead([]Stream{s}, from, until, func(r *Request) bool {
				reads[p.keyAsSent(r.ID, r.Key)]++
				return true
			})
		} else {
			err = p.addExpectedReads(reads, s, n+extraRanks, from, until)
		}
		if err != nil {
			return nil, err
		}
	}
	return mostRead(reads, n), nil
}

// mostRead gives the n keys with the most reads, the most read first.
func mostRead(reads map[string]float64, n int64) []string {
	type entry struct {
		key   string
		reads float64
	}
	entries := make([]entry, 0, len(reads))
	for key, count := range reads {
		entries = append(entries, entry{key, count})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		// Ties go to the shorter key, which puts numbers in numeric order.
		return cmp.Or(cmp.Compare(b.reads, a.reads), cmp.Compare(len(a.key), len(b.key)), cmp.Compare(a.key, b.key))
	})
	keys := make([]string, min(int64(len(entries)), n))
	for i := range keys {
		keys[i] = entries[i].key
	}
	return keys
}

// ReadsAny reports whether any shard reads one of the keys at or after from.
func (p Plan) ReadsAny(keys []string, from time.Duration) (bool, error) {
	wanted := make(map[string]bool, len(keys))
	for _, key := range keys {
		wanted[key] = true
	}
	found := false
	err := p.eachRead(p.Streams, from, p.Duration, func(r *Request) bool {
		found = wanted[p.keyAsSent(r.ID, r.Key)]
		return !found
	})
	return found, err
}

// CountReads counts by ID the first reads of a stream, up to a limit, and says how long they take.
func (p Plan) CountReads(s Stream, limit int) (counts map[int64]int, span time.Duration, err error) {
	counts = map[int64]int{}
	err = p.eachRead([]Stream{s}, 0, p.Duration, func(r *Request) bool {
		counts[r.ID]++
		span = r.At - s.From
		limit--
		return limit > 0
	})
	return counts, span, err
}

// addExpectedReads adds the expected reads of a stream's n most popular keys.
func (p Plan) addExpectedReads(reads map[string]float64, s Stream, n int64, from, until time.Duration) error {
	total := s.Expected(from, min(until, p.Duration)) * (1 - float64(s.Writes))
	if total <= 0 || s.Keys.Absent != nil {
		return nil
	}
	if s.Keys.IDs != nil {
		for _, key := range s.Keys.IDs {
			reads[p.keyAsSent(IDOf(key, p.Keyspace), key)] += total / float64(len(s.Keys.IDs))
		}
		return nil
	}

	ranking, err := s.Keys.ranking(p.Keyspace)
	if err != nil {
		return s.WrapError(err)
	}
	perWeight := total / random.ZipfWeights(ranking.exponent, ranking.size)
	for rank := int64(1); rank <= min(n, ranking.size); rank++ {
		key := p.keyAsSent(ranking.offset+rank, ranking.name(rank))
		reads[key] += perWeight * math.Pow(float64(rank), -ranking.exponent)
	}
	return nil
}

// eachRead walks the schedule of some streams, and gives visit each
// read in [from, until) until it returns false.
func (p Plan) eachRead(streams []Stream, from, until time.Duration, visit func(*Request) bool) error {
	p.Streams, p.Shard = streams, record.Shard{Count: 1}
	g, err := New(p)
	if err != nil {
		return err
	}
	cursors, err := newSchedule(p, g.streams)
	if err != nil {
		return err
	}
	for i := range cursors {
		cursors[i].skip(from)
	}
	for c := cursors.earliest(); c.head.At < until; c = cursors.earliest() {
		if !c.head.Write {
			if more := visit(&c.head); !more {
				break
			}
		}
		c.advance()
	}
	return cursors.close()
}

// keyAsSent is the key as the service gets it: its text, or else its ID.
func (p Plan) keyAsSent(id int64, text string) string {
	if text == "" || p.IDsOnly {
		return strconv.FormatInt(id, 10)
	}
	return text
}
