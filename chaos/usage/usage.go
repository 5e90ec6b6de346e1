// Package usage gathers the evidence that a user's service does its real work
// through a proxy, and does not only send health checks there.
//
// A protocol's Observer gives each request a Purpose and records it in the
// proxy's Tracker. Package chaos reads the Summary when a fault has ended.
package usage

import (
	"sync"
	"sync/atomic"
	"time"
)

// Traffic of uncertain purpose, such as TLS, is told from health checks by its
// rate: it must come in busyTicks different ticks within busyWindow, which takes
// about three requests a second. Ticks make a pool that pings all its
// connections at once count once.
const (
	tick       = 100 * time.Millisecond
	busyTicks  = 12
	busyWindow = 5 * time.Second
)

// HealthCheckWords is a pattern. Many health checks write and read a key or a row of
// their own with one of these words in its name. So may real data, so it is Uncertain.
const HealthCheckWords = `health|heartbeat|liveness|readiness`

// A Purpose is what some bytes from a client are for.
type Purpose int

// The purposes.
const (
	Upkeep    Purpose = iota // logging in, pings, finding nodes, subscriptions
	Uncertain                // encrypted, of a protocol not known here, or named like a health check
	Work                     // reading or writing data
)

// A Summary is what a proxy's traffic has shown.
type Summary struct {
	Work       bool // the service reads or writes data through it
	Uncertain  bool // it carried some traffic of that purpose
	Sentinel   bool // the server is a Redis Sentinel
	Cluster    bool // the server is one of several shards
	Redirected bool // it sent a client to another shard
}

// A Tracker adds up the traffic of all of a proxy's connections.
type Tracker struct {
	hasWork atomic.Bool // summary.Work, for reading without the lock

	mu      sync.Mutex
	summary Summary
	ticks   []time.Time // the latest with uncertain traffic, at most busyTicks
}

// NewTracker returns a Tracker that has seen nothing.
func NewTracker() *Tracker { return &Tracker{} }

// HasWork reports whether work has been seen, after which further requests add nothing.
func (t *Tracker) HasWork() bool { return t.hasWork.Load() }

// Record notes a request.
func (t *Tracker) Record(purpose Purpose) {
	if t.HasWork() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.summary.Work {
		return
	}
	now := time.Now()
	if purpose == Uncertain {
		t.summary.Uncertain = true
		t.addTick(now)
	}
	busy := len(t.ticks) == busyTicks && now.Sub(t.ticks[0]) <= busyWindow
	if purpose == Work || busy {
		t.summary.Work = true
		t.hasWork.Store(true)
	}
}

func (t *Tracker) addTick(now time.Time) {
	if n := len(t.ticks); n > 0 && now.Sub(t.ticks[n-1]) < tick {
		return
	}
	t.ticks = append(t.ticks, now)
	if len(t.ticks) > busyTicks {
		t.ticks = t.ticks[1:]
	}
}

// RecordSentinel notes that the server answered as a Sentinel.
func (t *Tracker) RecordSentinel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.Sentinel = true
}

// RecordCluster notes that the server answered as one of several shards.
func (t *Tracker) RecordCluster() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.Cluster = true
}

// RecordRedirect notes that the server sent a client to another shard.
func (t *Tracker) RecordRedirect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.Cluster, t.summary.Redirected = true, true
}

// ForgetRequests drops the requests seen so far. What the server is stays known.
func (t *Tracker) ForgetRequests() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.Work, t.summary.Uncertain = false, false
	t.hasWork.Store(false)
	t.ticks = nil
}

// Summary returns what has been seen so far.
func (t *Tracker) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary
}

// StartsTLSRecord looks for a record's header: a content type, a version of 3.x, and a length.
func StartsTLSRecord(chunk []byte) bool {
	const headerSize, changeCipherSpec, applicationData = 5, 20, 23
	return len(chunk) >= headerSize &&
		chunk[0] >= changeCipherSpec && chunk[0] <= applicationData && chunk[1] == 3 && chunk[2] <= 4
}
