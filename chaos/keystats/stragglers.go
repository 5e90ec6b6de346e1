package keystats

import (
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A wait is counted when it ends. So one that is under way at a reading belongs to a later one, and after a run's
// last reading it would be lost, however long it turned out to be. Stragglers are those waits.

// stragglers is what has come of the commands that were sent by the latest Mark, and ended after it.
type stragglers struct {
	markedAt        time.Time
	replies, errors int64
	waited          time.Duration
}

// includes reports whether a command that ended at some time, after some wait, is a straggler.
func (s *stragglers) includes(endedAt time.Time, wait time.Duration) bool {
	return endedAt.Sub(s.markedAt) <= wait
}

// A Conn is an open connection to Redis.
type Conn interface {
	// IsWaiting reports whether a command that was sent by then has been neither answered nor given up.
	IsWaiting(sentBy time.Time) bool
}

// AddConn has AwaitStragglers wait for a connection, until RemoveConn.
func (s *Stats) AddConn(c Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
}

// RemoveConn is called once the connection's last batch has been observed.
func (s *Stats) RemoveConn(c Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

// Mark returns Counts, and begins to follow the waits that those do not yet include.
func (s *Stats) Mark() map[record.Metric]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stragglers = stragglers{markedAt: time.Now()}
	return s.counts()
}

// AwaitStragglers waits until each command that was sent by the latest Mark is answered or given up.
// It returns the replies, waiting time and errors that those commands add to Mark's counts.
func (s *Stats) AwaitStragglers() map[record.Metric]int64 {
	// A connection gives a lookup up within 2.5 s, so the deadline is only a safeguard.
	const pause, longest = 5 * time.Millisecond, 3 * time.Second
	deadline := time.Now().Add(longest)
	for s.hasStragglers() && time.Now().Before(deadline) {
		time.Sleep(pause)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return map[record.Metric]int64{
		record.RedisReplies:  s.stragglers.replies,
		record.RedisWaitTime: s.stragglers.waited.Microseconds(),
		record.RedisErrors:   s.stragglers.errors,
	}
}

// hasStragglers asks the connections without s.mu, since they take it while they hold their own locks.
func (s *Stats) hasStragglers() bool {
	s.mu.Lock()
	conns, markedAt := slices.Collect(maps.Keys(s.conns)), s.stragglers.markedAt
	s.mu.Unlock()
	return slices.ContainsFunc(conns, func(c Conn) bool { return c.IsWaiting(markedAt) })
}
