package target

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// keyWatch tells a herd on one key from misses on many, by watching which
// keys the database is asked for.
type keyWatch struct {
	// distinct counts keys not asked for in the second before. hottest adds up,
	// moment by moment, the queries for the most-asked key, if any key repeats.
	distinct, hottest *atomic.Int64
	start             time.Time

	mu            sync.Mutex
	recent, older map[ID]asks // this second and the one before
	second        time.Duration
	moment        time.Duration
	most          int64 // of this moment, already added to hottest
}

type asks struct {
	last     time.Duration
	inMoment int64
}

const moment = 100 * time.Millisecond

func newKeyWatch(c *counters) *keyWatch {
	return &keyWatch{
		distinct: c.of(record.DBDistinct), hottest: c.of(record.DBHottest),
		start: time.Now(), recent: map[ID]asks{}, older: map[ID]asks{},
	}
}

func (w *keyWatch) asked(id ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Since(w.start)
	if second := now.Truncate(time.Second); second != w.second {
		w.second, w.recent, w.older = second, w.older, w.recent
		clear(w.recent)
	}
	if m := now.Truncate(moment); m != w.moment {
		w.moment, w.most = m, 0
	}

	a, seen := w.recent[id]
	if !seen {
		a, seen = w.older[id]
	}
	if !seen || now-a.last > time.Second {
		w.distinct.Add(1)
	}
	if a.last < w.moment {
		a.inMoment = 0
	}
	a = asks{last: now, inMoment: a.inMoment + 1}
	w.recent[id] = a
	if a.inMoment > max(w.most, 1) {
		w.hottest.Add(a.inMoment - w.most)
		w.most = a.inMoment
	}
}
