// Package keystats learns how a service uses its cache from what happens to each key.
package keystats

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// An Op is what a command did with one key.
type Op uint8

// The operations.
const (
	Hit       Op = iota // a lookup found a value
	Miss                // a lookup found none
	Failure             // a lookup got an error or no answer
	Write               // a value was stored, with Event.TTL if that is not 0
	Add                 // a value was stored because the key did not exist, as by SET NX
	AddFailed           // it did exist, so nothing was stored
	SetTTL              // as by EXPIRE
	Delete
	Increment
	Touch // any other command on the key, such as EXISTS, LPUSH or a script
)

// An Event is one operation on one key, reported when its reply reaches the service.
type Event struct {
	Op       Op
	Key      []byte // valid only during the call
	Database int    // as chosen by SELECT
	Size     int64  // of the value that was read or written
	// ValueHash is of a written value of at most SmallValue bytes, and 0 otherwise.
	ValueHash uint64
	// TTL is what the service asked for, and Lifetime is what Redis was told, which ttl_scale may have shortened.
	TTL, Lifetime time.Duration
}

// SmallValue is the longest value, in bytes, that may be a marker for "no such thing".
const SmallValue = 64

// A Batch is what one chunk of replies completed on one connection.
type Batch struct {
	At         time.Time
	Connection uint64
	Events     []Event
	Commands   int64  // answered or abandoned, of any kind
	Waits      []Wait // for those that were answered, and do not block on purpose
}

// A Wait is how long the service waited for each of Count replies.
type Wait struct {
	Duration time.Duration
	Count    int64
}

// A Key names a key for a command of our own. It must reach no output.
type Key struct {
	Database int
	Name     string
}

// Stats adds up the events of all connections. It is safe for concurrent use.
type Stats struct{}

// New returns Stats that have seen nothing.
func New() *Stats { return &Stats{} }

// Observe adds a batch, and keeps no part of it.
func (s *Stats) Observe(batch *Batch) {}

// SetUnreadable says that some traffic could not be read, so the counts are incomplete. The reason
// completes "The traffic to Redis ...", names the setting that would help, and quotes none of the traffic.
func (s *Stats) SetUnreadable(reason string) {}

// Unreadable returns the first reason given to SetUnreadable, or "".
func (s *Stats) Unreadable() string { return "" }

// Metrics lists the keys of Counts.
var Metrics = []record.Metric{
	record.RedisHits, record.RedisMisses, record.RedisErrors, record.RedisReplies, record.RedisWaitTime,
	record.RepeatMisses, record.ExpiredMisses, record.LostMisses, record.Fills, record.RepeatFills,
}

// Counts returns the running total of each of Metrics. None ever falls.
func (s *Stats) Counts() map[record.Metric]int64 { return nil }

// BeginMeasuring is called at t=0. Profile leaves out the lookups before it.
func (s *Stats) BeginMeasuring() {}

// Hottest returns up to n of the cache keys that were looked up most, the hottest first.
func (s *Stats) Hottest(n int) []Key { return nil }

// MaxHottest is the most keys that Hottest can return.
const MaxHottest = 10_000

// Profile describes the traffic so far. supplied reports whether the scenario asks for a key of that name.
func (s *Stats) Profile(supplied func(key string) bool) *record.CacheProfile { return nil }
