// Package sqlstats learns how a service uses its database from its statements and their results.
//
// A protocol's reader reports to a Conn, and every Conn adds to one Stats. Each read counts once in
// db_sent, and later once in either db_queries or db_errors. A connection that fails
// with no read under way is in db_errors too.
package sqlstats

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/internal/repeats"
	"github.com/cachedrill/cachedrill/record"
)

// maxRemembered is the most different reads that are remembered from one second.
const maxRemembered = 1 << 17

// Stats adds up the statements of all connections. It is safe for concurrent use.
type Stats struct {
	start time.Time
	tap   atomic.Pointer[Tap]

	mu                sync.Mutex
	dialect           sqltext.Dialect // empty until a statement is sent
	unreadable        string
	counts            map[record.Metric]int64
	waited            time.Duration
	repeats           *repeats.Counter
	distinct, hottest int64            // what repeats has returned
	waiting           int64            // reads and writes
	identical         map[uint64]int64 // how many of those have each identity
	table             *table
	conns             map[*Conn]struct{} // that are open
	stragglers        stragglers
}

// New returns Stats that have seen nothing.
func New() *Stats {
	s := &Stats{
		start: time.Now(), counts: map[record.Metric]int64{}, repeats: repeats.NewCounter(maxRemembered),
		identical: map[uint64]int64{}, table: newTable(), conns: map[*Conn]struct{}{},
	}
	for _, metric := range Metrics {
		s.counts[metric] = 0
	}
	return s
}

// Unreadable says why some traffic could not be read, so that the counts are incomplete, or is "".
// The reason completes "The traffic to the database ...", and names the setting that would help.
func (s *Stats) Unreadable() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreadable
}

func (s *Stats) setUnreadable(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unreadable == "" {
		s.unreadable = reason
	}
}

// Metrics lists the keys of Counts.
var Metrics = []record.Metric{
	record.DBSent, record.DBQueries, record.DBWrites, record.DBNotFound, record.DBErrors,
	record.DBDistinct, record.DBHottest, record.DBReplies, record.DBWaitTime,
}

// Counts returns the running total of each of Metrics. None ever falls.
func (s *Stats) Counts() map[record.Metric]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals()
}

func (s *Stats) totals() map[record.Metric]int64 {
	counts := maps.Clone(s.counts)
	counts[record.DBDistinct], counts[record.DBHottest] = s.distinct, s.hottest
	counts[record.DBWaitTime] = s.waited.Microseconds()
	return counts
}

// BeginMeasuring is called at t=0. Profile leaves out the statements that ended before it.
func (s *Stats) BeginMeasuring() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table = newTable()
	s.table.mostAtOnce = s.waiting
}

// Profile describes the traffic so far. It is nil if no statement was read.
func (s *Stats) Profile() *record.DatabaseProfile {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dialect == "" {
		return nil
	}
	return s.table.profile(string(s.dialect))
}

func (s *Stats) send(q *Query, dialect sqltext.Dialect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialect = dialect
	q.sentAt = time.Since(s.start)
	if q.Kind == record.OtherStatement {
		return
	}
	s.waiting++
	s.table.mostAtOnce = max(s.table.mostAtOnce, s.waiting)
	s.identical[q.identity]++
	q.identical = s.identical[q.identity]
	if q.Kind == record.ReadStatement {
		s.counts[record.DBSent]++
		distinct, hottest := s.repeats.Observe(q.identity, q.sentAt)
		s.distinct += distinct
		s.hottest += hottest
	}
}

func (s *Stats) finish(q *Query, outcome Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.identical > 0 {
		s.waiting--
		s.identical[q.identity]--
		if s.identical[q.identity] == 0 {
			delete(s.identical, q.identity)
		}
	}
	if outcome != unseen {
		s.count(q, outcome)
	}
}

// failToPrepare counts a query that ended before its parameters were sent, and so has no identity.
func (s *Stats) failToPrepare(q *Query, outcome Outcome, dialect sqltext.Dialect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialect = dialect
	if q.Kind == record.ReadStatement {
		s.counts[record.DBSent]++
	}
	s.count(q, outcome)
}

func (s *Stats) count(q *Query, outcome Outcome) {
	wait := time.Since(s.start) - q.sentAt
	s.table.add(q, outcome, wait)
	if q.Kind != record.OtherStatement && outcome != Unanswered {
		s.countReply(q, wait)
	}
	switch {
	case q.Kind == record.WriteStatement && outcome.succeeded():
		s.counts[record.DBWrites]++
	case q.Kind != record.ReadStatement:
	case !outcome.succeeded():
		s.countError(q.sentAt <= s.stragglers.markedAt)
	case outcome == NoRow:
		s.counts[record.DBQueries]++
		s.counts[record.DBNotFound]++
	default:
		s.counts[record.DBQueries]++
	}
}

func (s *Stats) addNotFound(statement sqltext.Statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[record.DBNotFound]++
	if row := s.table.rows[keyOf(statement)]; row != nil && row.NotFound < row.Count {
		row.NotFound++
	}
}
