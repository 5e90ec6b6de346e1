// Package checker judges every answer of the reference service against the catalogue
// and the writes that the run has sent.
//
// A product starts at version 1, or at 0 if it does not exist, and each write adds one.
// That gives two bounds on the version that a read may return:
//
//   - Writes acknowledged before the read was scheduled say how new it must be. An older
//     version is stale, by the time since the first newer one was acknowledged.
//   - Writes sent before the answer came say how new it can be. A newer version is wrong.
//     This bound holds only if the checker sees every write; see [Checker.CountWrites].
package checker

import (
	"errors"
	"net/http"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// maxAcks bounds what is remembered of one product's writes.
const maxAcks = 1024

// A Checker judges the answers of one run. It is safe for concurrent use.
type Checker struct {
	catalog *catalog.Catalog
	writes  bool // without them, only version 1 of the catalogue exists
	now     func() time.Duration
	stripes [64]stripe

	// seesWrites says that every write to the service is counted in a stripe.
	seesWrites   bool
	totalSent    atomic.Int64
	sawUnwritten atomic.Bool
}

// A stripe holds the writes to some of the products, under a lock of its own.
type stripe struct {
	sync.Mutex
	acks map[catalog.ID][]ack // rising in both version and time
	sent map[catalog.ID]int64 // attempts, since one that fails may still commit
}

// An ack is the acknowledgement of a write.
type ack struct {
	version int64
	at      time.Duration
}

// New returns a checker of a catalogue. writes says whether anyone may write to it,
// and now gives the time since t=0.
func New(data catalog.Data, writes bool, now func() time.Duration) *Checker {
	c := &Checker{catalog: catalog.New(data), writes: writes, now: now}
	for i := range c.stripes {
		c.stripes[i].acks = map[catalog.ID][]ack{}
		c.stripes[i].sent = map[catalog.ID]int64{}
	}
	return c
}

// CountWrites makes the checker count g's writes, and take them for the only ones
// that the service has had. It must be called before g runs.
func (c *Checker) CountWrites(g *loadgen.Generator) {
	c.seesWrites = true
	g.BeforeWrite = c.countWrite
}

// WritesSent is how many writes have been counted.
func (c *Checker) WritesSent() int64 { return c.totalSent.Load() }

// SawUnwritten reports whether some answer had a version that no counted write made.
func (c *Checker) SawUnwritten() bool { return c.sawUnwritten.Load() }

// countWrite counts a write that is about to leave for the service.
func (c *Checker) countWrite(id int64) {
	c.totalSent.Add(1)
	stripe := c.stripeOf(catalog.ID(id))
	stripe.Lock()
	defer stripe.Unlock()
	stripe.sent[catalog.ID(id)]++
}

func (c *Checker) stripeOf(id catalog.ID) *stripe {
	return &c.stripes[uint64(id)%uint64(len(c.stripes))]
}

// firstVersion is a product's version before any write, or 0 if it does not exist then.
func (c *Checker) firstVersion(id catalog.ID) int64 {
	if c.catalog.Has(id) {
		return 1
	}
	return 0
}

// mayExist reports whether the service can hold this version of a product. Each
// write adds one to the version.
func (c *Checker) mayExist(id catalog.ID, version int64) bool {
	switch {
	case id < 1 || id > catalog.MaxID || version < 1:
		return false
	case version == c.firstVersion(id):
		return true
	case !c.writes:
		return false
	case !c.seesWrites:
		return true
	}
	stripe := c.stripeOf(id)
	stripe.Lock()
	defer stripe.Unlock()
	if version > c.firstVersion(id)+stripe.sent[id] {
		c.sawUnwritten.Store(true)
		return false
	}
	return true
}

// Judge decides the outcome of a request from the service's answer.
func (c *Checker) Judge(r *loadgen.Request, p catalog.Product, err error) loadgen.Result {
	id := catalog.ID(r.ID)
	switch {
	case err != nil:
		return c.judgeError(r, err)
	case p.Placeholder && !r.Write:
		return loadgen.Result{Outcome: loadgen.Degraded}
	case p.ID != id || !c.catalog.Matches(p), !c.mayExist(id, p.Version):
		return loadgen.Result{Outcome: loadgen.Wrong}
	case r.Write && (p.Version == c.firstVersion(id) || c.staleness(id, p.Version-1, r.At) > 0):
		return loadgen.Result{Outcome: loadgen.Wrong} // the write made no new version
	case r.Write:
		c.acknowledge(id, p.Version)
		return loadgen.Result{Outcome: loadgen.OK}
	}
	return loadgen.Result{Outcome: loadgen.OK, Stale: c.staleness(id, p.Version, r.At)}
}

func (c *Checker) judgeError(r *loadgen.Request, err error) loadgen.Result {
	id := catalog.ID(r.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound) && (r.Write || c.catalog.Has(id) || c.staleness(id, 0, r.At) > 0):
		return loadgen.Result{Outcome: loadgen.Wrong}
	case errors.Is(err, catalog.ErrNotFound):
		return loadgen.Result{Outcome: loadgen.NotFound}
	case errors.Is(err, target.ErrQueueFull) || errors.Is(err, target.ErrDown):
		return loadgen.Result{Outcome: loadgen.Failed, Cause: loadgen.Refused}
	}
	return loadgen.Result{Outcome: loadgen.Failed}
}

// JudgeHTTP is Judge for an answer that came over HTTP.
func (c *Checker) JudgeHTTP(r loadgen.Request, status int, body []byte) loadgen.Result {
	switch {
	case status == http.StatusNotFound:
		return c.judgeError(&r, catalog.ErrNotFound)
	case status/100 != 2:
		return loadgen.Result{Outcome: loadgen.Failed}
	}
	p, ok := catalog.ParseProduct(body)
	if !ok {
		return loadgen.Result{Outcome: loadgen.Wrong}
	}
	return c.Judge(&r, p, nil)
}

func (c *Checker) acknowledge(id catalog.ID, version int64) {
	stripe := c.stripeOf(id)
	stripe.Lock()
	defer stripe.Unlock()
	acks := stripe.acks[id]
	if n := len(acks); n > 0 && acks[n-1].version >= version {
		return // a later write was acknowledged first
	}
	if len(acks) == maxAcks {
		// Thinning the older half only blurs how stale a very stale answer was.
		for i := range maxAcks / 4 {
			acks[i] = acks[2*i]
		}
		acks = append(acks[:maxAcks/4], acks[maxAcks/2:]...)
	}
	stripe.acks[id] = append(acks, ack{version, c.now()})
}

// staleness is how long before an instant a newer version was acknowledged, or 0.
func (c *Checker) staleness(id catalog.ID, version int64, at time.Duration) time.Duration {
	if !c.writes {
		return 0
	}
	stripe := c.stripeOf(id)
	stripe.Lock()
	defer stripe.Unlock()
	acks := stripe.acks[id]
	i := sort.Search(len(acks), func(i int) bool { return acks[i].version > version })
	if i == len(acks) {
		return 0
	}
	return max(at-acks[i].at, 0)
}
