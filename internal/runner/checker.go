package runner

import (
	"errors"
	"net/http"
	"sort"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/target"
)

// maxAcks bounds what is remembered of one product's writes.
const maxAcks = 1024

// A checker judges every answer of the reference service against the
// catalogue and the writes acknowledged before the request was scheduled.
type checker struct {
	catalog *target.Catalog
	writes  bool // without them, only version 1 of the catalogue exists
	now     func() time.Duration
	stripes [64]struct {
		sync.Mutex
		acks map[target.ID][]ack // rising in both version and time
	}
}

type ack struct {
	version int64
	at      time.Duration
}

func newChecker(data target.Data, writes bool, now func() time.Duration) *checker {
	c := &checker{catalog: target.NewCatalog(data), writes: writes, now: now}
	for i := range c.stripes {
		c.stripes[i].acks = map[target.ID][]ack{}
	}
	return c
}

func (c *checker) judge(r *loadgen.Request, p target.Product, err error) loadgen.Result {
	id := target.ID(r.ID)
	switch {
	case err != nil:
		return c.judgeError(r, err)
	case p.Placeholder && !r.Write:
		return loadgen.Result{Outcome: loadgen.Degraded}
	case p.ID != id || !c.catalog.Matches(p), !c.writes && (p.Version != 1 || !c.catalog.Has(id)):
		return loadgen.Result{Outcome: loadgen.Wrong}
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
	stripe := &c.stripes[uint64(id)%uint64(len(c.stripes))]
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
	stripe := &c.stripes[uint64(id)%uint64(len(c.stripes))]
	stripe.Lock()
	defer stripe.Unlock()
	acks := stripe.acks[id]
	i := sort.Search(len(acks), func(i int) bool { return acks[i].version > version })
	if i == len(acks) {
		return 0
	}
	return max(at-acks[i].at, 0)
}
