package external

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// A MemoryGuard keeps us from filling a Redis that the user runs, which would
// then evict the user's keys or refuse the user's writes.
//
// Polling alone cannot do that: a fast writer passes the limit between two
// polls. So every write reserves its bytes first, against this bound:
//
//	used now <= used at the last reading + kept since it began + reserved now
//
// Writes go ahead at once while they take under a quarter of the room that the
// last reading showed. After that they wait for a new reading. The other three
// quarters allow for errors of estimate and for other writers, other runs
// included, and so does the tenth of the limit that is never ours.
//
// Every write is charged to every node, so a failover or a moved slot needs no
// tracking. A node that stops answering keeps its last reading, and its room
// only shrinks. Once a reservation does not fit a new reading, the guard
// refuses everything: slowing the writes down would change what a run measures.
//
// Invariants:
//   - A byte that we send is always counted in reserved, in kept, or in a reading.
//     It may be counted twice: kept is noted before a reading begins, not after.
//   - Once err is set it never changes, and exhausted is closed.
//   - reading is taken before mu, and mu is never held while a node is read, so a
//     write that fits never waits for Redis.
type MemoryGuard struct {
	nodes     []*guardedNode
	reading   sync.Mutex // held while the nodes are read
	exhausted chan struct{}

	mu       sync.Mutex
	reserved int64 // bytes of the commands that have not been answered
	kept     int64 // bytes that Redis may have stored for all those that have
	err      error
}

type guardedNode struct {
	addr  string
	share float64 // of the keys
	read  func(context.Context) (nodeMemory, error)

	// MemoryGuard.mu guards these.
	last       nodeMemory
	keptBefore int64 // the guard's kept, as the last reading began
}

// nodeMemory is a reading of one node.
type nodeMemory struct{ used, limit, keys int64 }

const (
	// ceilingPercent is how full we may make a node.
	ceilingPercent = 90
	// betweenReadings is the share of the room that is handed out on one reading.
	betweenReadings = 0.25
	// rehashBytes is what one more key can cost for each key already there: the
	// tables of keys and of expiries double, at 8 bytes a bucket.
	rehashBytes = 2 * 2 * 8
)

// room is what we may still add. It is negative on a node that is too full already.
func (m nodeMemory) room() int64 { return m.limit*ceilingPercent/100 - m.used - m.keys*rehashBytes }

func (n *guardedNode) describe() string {
	return fmt.Sprintf("your Redis at %s uses %s of its %s and can spare %s, since cachedrill keeps it under %d%%",
		n.addr, mebibytes(n.last.used), mebibytes(n.last.limit), mebibytes(max(n.last.room(), 0)), ceilingPercent)
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func newMemoryGuard(nodes []*guardedNode) *MemoryGuard {
	return &MemoryGuard{nodes: nodes, exhausted: make(chan struct{})}
}

// Fits refuses data of this many bytes, over all shards, if a node has no room for its share.
func (g *MemoryGuard) Fits(bytes int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.nodes {
		if n.last.room() <= 0 {
			return spec.BadChoice("%s; use a Redis with free memory, or --redis local", n.describe())
		}
		need := int64(math.Ceil(float64(bytes) * n.share))
		if need > n.last.room() {
			return spec.BadChoice("the run needs about %s before it starts, but %s; "+
				"lower data.products, data.value_size or cache.preload, or use --redis local", mebibytes(need), n.describe())
		}
	}
	return nil
}

// Reserve sets bytes aside on every node. It may wait for a reading.
func (g *MemoryGuard) Reserve(bytes int64) error {
	granted, err := g.reserveAtOnce(bytes)
	if granted || err != nil {
		return err
	}
	g.reading.Lock()
	defer g.reading.Unlock()
	// The reading that we waited behind may have made room.
	granted, err = g.reserveAtOnce(bytes)
	if granted || err != nil {
		return err
	}
	g.readNodes(context.Background())
	return g.reserveOrStop(bytes)
}

// reserveAtOnce grants bytes that need no new reading.
func (g *MemoryGuard) reserveAtOnce(bytes int64) (granted bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil || g.nodeWithoutRoom(bytes, betweenReadings) != nil {
		return false, g.err
	}
	g.reserved += bytes
	return true, nil
}

// reserveOrStop grants bytes that fit the whole room, and otherwise stops the run.
func (g *MemoryGuard) reserveOrStop(bytes int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := g.nodeWithoutRoom(bytes, 1); n != nil && g.err == nil {
		pending := g.kept - n.keptBefore + g.reserved + bytes
		g.err = fmt.Errorf("stopped before Redis could evict keys or refuse writes: %s, and the run may need %s more",
			n.describe(), mebibytes(pending))
		close(g.exhausted)
	}
	if g.err == nil {
		g.reserved += bytes
	}
	return g.err
}

// nodeWithoutRoom returns a node on which more bytes would take over a share of the room, or nil.
func (g *MemoryGuard) nodeWithoutRoom(bytes int64, share float64) *guardedNode {
	for _, n := range g.nodes {
		if float64(g.kept-n.keptBefore+g.reserved+bytes) > share*float64(n.last.room()) {
			return n
		}
	}
	return nil
}

// Release ends a reservation, of which Redis may have kept some.
func (g *MemoryGuard) Release(bytes, kept int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved -= bytes
	g.kept += kept
}

// Exhausted is closed once the guard refuses everything.
func (g *MemoryGuard) Exhausted() <-chan struct{} { return g.exhausted }

// Err says why the guard refuses everything, or is nil. It does not wait for Redis.
func (g *MemoryGuard) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.err
}

// readNodes takes a new reading of each node that gives one in time.
func (g *MemoryGuard) readNodes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lifecycle.DialTimeout)
	defer cancel()
	g.mu.Lock()
	keptBefore := g.kept
	g.mu.Unlock()
	var reading sync.WaitGroup
	for _, n := range g.nodes {
		reading.Go(func() {
			memory, err := n.read(ctx)
			if err != nil {
				return
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			n.last, n.keptBefore = memory, keptBefore
		})
	}
	reading.Wait()
}

// watch stops the run when others fill a node, so that our keys make way for theirs.
func (g *MemoryGuard) watch(ctx context.Context) {
	for g.Err() == nil && lifecycle.Sleep(ctx, g.pollInterval()) {
		g.reading.Lock()
		g.readNodes(ctx)
		_ = g.reserveOrStop(0) // Err has it
		g.reading.Unlock()
	}
}

// pollInterval is long while there is room, since each poll shows in the run's figures.
func (g *MemoryGuard) pollInterval() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.nodes {
		if n.last.used+g.kept-n.keptBefore > n.last.limit/2 {
			return 100 * time.Millisecond
		}
	}
	return time.Second
}
