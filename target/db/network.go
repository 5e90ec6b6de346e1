package db

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// A network tells the time that a fault adds to a statement from the time that
// the statement takes anyway.
//
// The model hides a statement's real duration inside the query time, so that a
// busy machine does not change the database's capacity. That would hide a delay
// on the network as well, and the clock alone cannot tell the two apart. So the
// drill announces when the network is impaired, and only then does a statement's
// time beyond the fastest one come on top of the query time.
type network struct {
	started       time.Time
	impairedUntil atomic.Int64 // a time.Duration since started
	fastest       atomic.Int64 // the shortest statement while it was not impaired
}

func newNetwork() *network {
	n := &network{started: time.Now()}
	n.fastest.Store(math.MaxInt64)
	return n
}

// impair marks the network as impaired for at least d from now.
func (n *network) impair(d time.Duration) {
	until := int64(time.Since(n.started) + d)
	for old := n.impairedUntil.Load(); old < until; old = n.impairedUntil.Load() {
		n.impairedUntil.CompareAndSwap(old, until)
	}
}

// delay is the part of a statement, sent at that instant and just ended, that a fault added.
func (n *network) delay(sent time.Time, err error) time.Duration {
	took, fastest := time.Since(sent), time.Duration(n.fastest.Load())
	impaired := sent.Sub(n.started) < time.Duration(n.impairedUntil.Load())
	switch {
	case impaired && fastest == math.MaxInt64:
		return took // there is nothing to compare it with
	case impaired:
		return max(took-fastest, 0)
	case catalog.Answered(err) && took < fastest:
		n.fastest.CompareAndSwap(int64(fastest), int64(took)) // if another won, it was about as fast
	}
	return 0
}
