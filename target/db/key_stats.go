package db

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// keyStats tells a stampede on one key from misses on many, by counting which keys the database is asked for.
type keyStats struct {
	// distinct counts the reads of keys that were not read in the second before.
	distinct *atomic.Int64
	// hottest adds up, window by window, the reads of the most-read key, if any key repeats.
	hottest *atomic.Int64
	start   time.Time // the times below are durations since this

	mu                     sync.Mutex
	thisSecond, lastSecond map[catalog.ID]keyReads
	second, window         time.Duration // when the current ones began
	mostInWindow           int64         // already added to hottest
}

type keyReads struct {
	last     time.Duration
	inWindow int64
}

const hottestWindow = 100 * time.Millisecond

func newKeyStats(counts *counter.Set) *keyStats {
	return &keyStats{
		distinct: counts.Of(record.DBDistinct), hottest: counts.Of(record.DBHottest), start: time.Now(),
		thisSecond: map[catalog.ID]keyReads{}, lastSecond: map[catalog.ID]keyReads{},
	}
}

func (k *keyStats) observe(id catalog.ID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Since(k.start)
	if second := now.Truncate(time.Second); second != k.second {
		k.second, k.thisSecond, k.lastSecond = second, k.lastSecond, k.thisSecond
		clear(k.thisSecond)
	}
	if window := now.Truncate(hottestWindow); window != k.window {
		k.window, k.mostInWindow = window, 0
	}

	reads, seen := k.thisSecond[id]
	if !seen {
		reads, seen = k.lastSecond[id]
	}
	if !seen || now-reads.last > time.Second {
		k.distinct.Add(1)
	}
	if reads.last < k.window {
		reads.inWindow = 0
	}
	reads = keyReads{last: now, inWindow: reads.inWindow + 1}
	k.thisSecond[id] = reads
	if reads.inWindow > max(k.mostInWindow, 1) {
		k.hottest.Add(reads.inWindow - k.mostInWindow)
		k.mostInWindow = reads.inWindow
	}
}
