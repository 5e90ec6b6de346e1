// Package keystats learns how a service uses its cache from what happens to each key.
//
// Keys are sorted into patterns (shape.go, patterns.go, kinds.go), and each has a use (use.go). Hits and
// misses are counted exactly. To say why a key missed and how it was filled takes a state for the key
// (key_state.go), which is kept for the hot keys (hot.go) and for a sample of the rest (sample.go).
// Memory does not grow with the number of keys. See docs/wire-keys.md.
package keystats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/cespare/xxhash/v2"

	"github.com/cachedrill/cachedrill/record"
)

// Stats adds up the events of all connections. It is safe for concurrent use.
type Stats struct {
	tap atomic.Pointer[func(*Batch)]

	mu         sync.Mutex
	unreadable string
	start      time.Time // of the first batch
	now        moment    // of the batch being added
	connection uint64

	patterns patternSet
	sample   sample
	hot      *hotSet
	// Made with the first batch, as are the sample and the hot set, since many runs have no Redis.
	recent *recentEvents
	hashes []uint64 // of the keys of the batch being added
	loaded uint64   // see hashKeys

	expiries []*Expiry
	watches  []*MissWatch
	totals   totals
	hottest  hottestInSecond
	commands int64                   // since t=0
	latency  *hdrhistogram.Histogram // since t=0

	conns      map[Conn]struct{} // that are open
	stragglers stragglers
}

type totals struct {
	hits, errors, replies int64
	misses                [herdMiss + 1]int64
	fills, repeatFills    int64
	waited                time.Duration
}

// New returns Stats that have seen nothing.
func New() *Stats { return newStats(sampleSlots) }

func newStats(slots int) *Stats {
	return &Stats{
		patterns: newPatternSet(), sample: sample{size: slots}, latency: record.NewLive(), conns: map[Conn]struct{}{},
	}
}

// Observe adds a batch, and keeps no part of it.
func (s *Stats) Observe(batch *Batch) {
	s.count(batch)
	if tap := s.tap.Load(); tap != nil {
		(*tap)(batch)
	}
}

func (s *Stats) count(batch *Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.start.IsZero() {
		s.start = batch.At
	}
	s.commands += batch.Commands
	longest := s.addWaits(batch)
	if len(batch.Events) == 0 {
		return
	}

	if s.hot == nil {
		s.hot, s.recent, s.sample.slots = new(hotSet), new(recentEvents), make([]keyState, s.sample.size)
	}
	// Times begin at an hour, so that none that is set can be 0 or less.
	answered := batch.At.Sub(s.start) + time.Hour
	s.now, s.connection = moment{sent: answered - longest - clockSlack, answered: answered}, batch.Connection
	s.hot.age(answered)
	errorsBefore := s.totals.errors
	for events := range slices.Chunk(batch.Events, 64) {
		s.hashKeys(events)
		for i := range events {
			s.observe(&events[i], s.hashes[i])
		}
	}
	failed := s.totals.errors - errorsBefore
	if failed > 0 && s.stragglers.includes(batch.At, max(longest, batch.GaveUpAfter)) {
		s.stragglers.errors += failed
	}
}

func (s *Stats) addWaits(batch *Batch) (longest time.Duration) {
	for _, w := range batch.Waits {
		d := min(max(w.Duration, 0), record.Longest)
		_ = s.latency.RecordValues(int64(d), w.Count) // in range, so it cannot fail
		s.totals.replies += w.Count
		s.totals.waited += d * time.Duration(w.Count)
		longest = max(longest, d)
		if s.stragglers.includes(batch.At, d) {
			s.stragglers.replies += w.Count
			s.stragglers.waited += d * time.Duration(w.Count)
		}
	}
	return longest
}

// hashKeys sets s.hashes. It then reads the memory that each event will need, in a loop so
// short that the processor waits for many cache lines at once.
func (s *Stats) hashKeys(events []Event) {
	s.hashes = s.hashes[:0]
	for i := range events {
		s.hashes = append(s.hashes, hashKey(events[i].Database, events[i].Key))
	}
	for _, hash := range s.hashes {
		s.loaded += uint64(s.hot.buckets[bucketOf(hash)].tags[0] + s.hot.cell(hash).count)
		if s.sample.includes(hash) {
			s.loaded += s.sample.slots[s.sample.home(hash)].hash
		}
	}
}

// hashKey never returns 0.
func hashKey(database int, key []byte) uint64 {
	const spreadBits = 0x9e3779b97f4a7c15
	return max(xxhash.Sum64(key)^uint64(database)*spreadBits, 1)
}

// SetUnreadable says that some traffic could not be read, so the counts are incomplete. The reason
// completes "The traffic to Redis ...", names the setting that would help, and quotes none of the traffic.
func (s *Stats) SetUnreadable(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreadable = cmp.Or(s.unreadable, reason)
}

// Unreadable returns the first reason given to SetUnreadable, or "".
func (s *Stats) Unreadable() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreadable
}

// Metrics lists the keys of Counts.
var Metrics = []record.Metric{
	record.RedisHits, record.RedisMisses, record.RedisErrors, record.RedisReplies, record.RedisWaitTime,
	record.RepeatMisses, record.HerdMisses, record.HottestMisses, record.ExpiredMisses, record.LostMisses,
	record.Fills, record.RepeatFills,
}

// Counts returns the running total of each of Metrics. None ever falls.
func (s *Stats) Counts() map[record.Metric]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts()
}

func (s *Stats) counts() map[record.Metric]int64 {
	t := &s.totals
	var misses int64
	for _, n := range t.misses {
		misses += n
	}
	return map[record.Metric]int64{
		record.RedisHits:     t.hits,
		record.RedisMisses:   misses,
		record.RedisErrors:   t.errors,
		record.RedisReplies:  t.replies,
		record.RedisWaitTime: t.waited.Microseconds(),
		record.RepeatMisses:  t.misses[absentMiss] + t.misses[herdMiss],
		record.HerdMisses:    t.misses[herdMiss],
		record.HottestMisses: s.hottest.total,
		record.ExpiredMisses: t.misses[expiredMiss],
		record.LostMisses:    t.misses[lostMiss],
		record.Fills:         t.fills,
		record.RepeatFills:   t.repeatFills,
	}
}

// Use returns what a key's pattern is taken to be for. It is not known while nothing has decided it.
func (s *Stats) Use(key []byte) (use record.KeyUse, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.patterns.all[s.patterns.of(key)]
	return p.use, !p.isCache || p.lookedUp && !p.mayBeLock()
}

// BeginMeasuring is called at t=0. Profile leaves out the lookups before it.
func (s *Stats) BeginMeasuring() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commands = 0
	s.latency.Reset()
	for _, p := range s.patterns.all {
		p.cacheLookups, p.otherLookups, p.settled = lookups{}, lookups{}, 0
	}
	if s.hot != nil {
		s.hot.resetCounts()
	}
}
