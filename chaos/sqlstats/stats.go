// Package sqlstats learns how a service uses its database from its statements and their results.
package sqlstats

import "github.com/cachedrill/cachedrill/record"

// Stats adds up the statements of all connections. It is safe for concurrent use.
type Stats struct{}

// New returns Stats that have seen nothing.
func New() *Stats { return &Stats{} }

// Unreadable says why some traffic could not be read, so that the counts are incomplete, or is "".
// The reason completes "The traffic to the database ...", and names the setting that would help.
func (s *Stats) Unreadable() string { return "" }

// Metrics lists the keys of Counts.
var Metrics = []record.Metric{
	record.DBSent, record.DBQueries, record.DBWrites, record.DBNotFound, record.DBErrors,
	record.DBDistinct, record.DBHottest, record.DBReplies, record.DBWaitTime,
}

// Counts returns the running total of each of Metrics. None ever falls.
func (s *Stats) Counts() map[record.Metric]int64 { return nil }

// BeginMeasuring is called at t=0. Profile leaves out the statements before it.
func (s *Stats) BeginMeasuring() {}

// Profile describes the traffic so far.
func (s *Stats) Profile() *record.DatabaseProfile { return nil }
