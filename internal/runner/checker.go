package runner

import (
	"errors"
	"net/http"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/target"
)

// maxAcks bounds what is remembered of one product's writes.
const maxAcks = 1024

// A checker judges every answer of the reference service against the catalogue
// and the writes. Those acknowledged before a request was scheduled say how new
// its answer must be. Those sent before the answer came say how new it can be.
type checker struct {
	catalog *target.Catalog
	writes  bool // without them, only version 1 of the catalogue exists
	now     func() time.Duration
	stripes [64]stripe

	// seesWrites says that every write to the service is counted in a stripe.
	seesWrites   bool
	totalSent    atomic.Int64
	sawUnwritten atomic.Bool // some answer had a version that no counted write made
}

// A stripe holds the writes to some of the products.
type stripe struct {
	sync.Mutex
	acks map[target.ID][]ack // rising in both version and time
	sent map[target.ID]int64 // attempts, since one that fails may still commit
}

type ack struct {
	version int64
	at      time.Duration
}

func newChecker(data target.Data, writes bool, now func() time.Duration) *checker {
	c := &checker{catalog: target.NewCatalog(data), writes: writes, now: now}
	for i := range c.stripes {
		c.stripes[i].acks = map[target.ID][]ack{}
		c.stripes[i].sent = map[target.ID]int64{}
	}
	return c
}

// follow makes the checker count g's writes, and take them for the only ones
// that the service has had. It must be called before g runs.
func (c *checker) follow(g *loadgen.Generator) {
	c.seesWrites = true
	g.BeforeWrite = c.sending
}

// sending counts a write that is about to leave for the service.
func (c *checker) sending(id int64) {
	c.totalSent.Add(1)
	stripe := c.stripeOf(target.ID(id))
	stripe.Lock()
	defer stripe.Unlock()
	stripe.sent[target.ID(id)]++
}

func (c *checker) stripeOf(id target.ID) *stripe {
	return &c.stripes[uint64(id)%uint64(len(c.stripes))]
}

// firstVersion is a product's version before any write, or 0 if it does not exist then.
func (c *checker) firstVersion(id target.ID) int64 {
	if c.catalog.Has(id) {
		return 1
	}
	return 0
}

// mayExist reports whether the service can hold this version of a product. Each
// write adds one to the version.
func (c *checker) mayExist(id target.ID, version int64) bool {
	switch {
	case id < 1 || id > target.MaxID || version < 1:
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

func (c *checker) judge(r *loadgen.Request, p target.Product, err error) loadgen.Result {
	id := target.ID(r.ID)
	switch {
	case err != nil:
		return c.judgeError(r, err)
	case p.Placeholder && !r.Write:
		return loadgen.Result{Outcome: loadgen.Degraded}
	case p.ID != id || !c.catalog.Matches(p), !c.mayExist(id, p.Version):
		return loadgen.Result{Outcome: loadgen.Wrong}
	case r.Write && (p.Version == c.firstVersion(id) || c.outdated(id, p.Version-1, r.At) > 0):
		return loadgen.Result{Outcome: loadgen.Wrong} // the write made no new version
	case r.Write:
		c.acknowledge(id, p.Version)
		return loadgen.Result{Outcome: loadgen.OK}
	}
	return loadgen.Result{Outcome: loadgen.OK, Stale: c.outdated(id, p.Version, r.At)}
}

func (c *checker) judgeError(r *loadgen.Request, err error) loadgen.Result {
	id := target.ID(r.ID)
	switch {
	case errors.Is(err, target.ErrNotFound) && (r.Write || c.catalog.Has(id) || c.outdated(id, 0, r.At) > 0):
		return loadgen.Result{Outcome: loadgen.Wrong}
	case errors.Is(err, target.ErrNotFound):
		return loadgen.Result{Outcome: loadgen.NotFound}
	case errors.Is(err, target.ErrQueueFull) || errors.Is(err, target.ErrDown):
		return loadgen.Result{Outcome: loadgen.Failed, Cause: loadgen.Refused}
	}
	return loadgen.Result{Outcome: loadgen.Failed}
}

func (c *checker) judgeHTTP(r loadgen.Request, status int, body []byte) loadgen.Result {
	switch {
	case status == http.StatusNotFound:
		return c.judgeError(&r, target.ErrNotFound)
	case status/100 != 2:
		return loadgen.Result{Outcome: loadgen.Failed}
	}
	p, ok := target.ParseProduct(body)
	if !ok {
		return loadgen.Result{Outcome: loadgen.Wrong}
	}
	return c.judge(&r, p, nil)
}

func (c *checker) acknowledge(id target.ID, version int64) {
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

// outdated is how long before an instant a newer version was acknowledged, or 0.
func (c *checker) outdated(id target.ID, version int64, at time.Duration) time.Duration {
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
