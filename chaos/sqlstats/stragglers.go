package sqlstats

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A wait is counted when it ends. So one that is under way at a reading belongs to a later one, and after a run's
// last reading it would be lost, however long it turned out to be. Stragglers are those waits.

// stragglers is what was under way at the latest Mark, and what has come of it.
type stragglers struct {
	markedAt time.Duration
	conns    map[*Conn]struct{} // that were waiting then, and are still open

	replies, errors int64
	waited          time.Duration
}

// Mark returns Counts, and begins to follow the waits that those do not yet include.
func (s *Stats) Mark() map[record.Metric]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stragglers = stragglers{markedAt: time.Since(s.start), conns: map[*Conn]struct{}{}}
	for c := range s.conns {
		if c.isWaiting() {
			s.stragglers.conns[c] = struct{}{}
		}
	}
	return s.totals()
}

// AwaitStragglers waits until each connection that was waiting at the latest Mark is answered, closed or overdue.
// It returns the replies, waiting time and errors that those waits add to Mark's counts, and how many are overdue.
func (s *Stats) AwaitStragglers() (counts map[record.Metric]int64, overdue int) {
	const pause = 5 * time.Millisecond
	// A pipeline that keeps moving may never be idle or overdue.
	deadline := time.Now().Add(2 * overdueAfter)
	pending, overdue := s.checkStragglers()
	for pending > 0 && time.Now().Before(deadline) {
		time.Sleep(pause)
		pending, overdue = s.checkStragglers()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return map[record.Metric]int64{
		record.DBReplies:  s.stragglers.replies,
		record.DBWaitTime: s.stragglers.waited.Microseconds(),
		record.DBErrors:   s.stragglers.errors,
	}, overdue
}

// checkStragglers counts the marked connections that still wait: those that are not yet overdue, and those that are.
func (s *Stats) checkStragglers() (pending, overdue int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.stragglers.conns {
		switch {
		case c.isOverdue():
			overdue++
		case c.isWaiting():
			pending++
		}
	}
	return pending, overdue
}

// countReply adds one answer to the totals, and to the stragglers if it is one.
func (s *Stats) countReply(q *Query, wait time.Duration) {
	s.counts[record.DBReplies]++
	s.waited += wait
	if q.sentAt <= s.stragglers.markedAt {
		s.stragglers.replies++
		s.stragglers.waited += wait
	}
}

func (s *Stats) countError(isStraggler bool) {
	s.counts[record.DBErrors]++
	if isStraggler {
		s.stragglers.errors++
	}
}
