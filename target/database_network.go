package target

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/units"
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
	fastest       atomic.Int64 // the shortest statement while it was sound
}

func newNetwork() *network {
	n := &network{started: time.Now()}
	n.fastest.Store(math.MaxInt64)
	return n
}

// impair marks the network as impaired for at least d from now.
func (n *network) impair(d time.Duration) {
	until := int64(time.Since(n.started) + d)
	for {
		old := n.impairedUntil.Load()
		if old >= until || n.impairedUntil.CompareAndSwap(old, until) {
			return
		}
	}
}

// delay is the part of a statement, sent at that instant and just ended, that a fault added.
func (n *network) delay(sent time.Time, err error) time.Duration {
	took, fastest := time.Since(sent), time.Duration(n.fastest.Load())
	if sent.Sub(n.started) >= time.Duration(n.impairedUntil.Load()) {
		if answered(err) && took < fastest {
			n.fastest.CompareAndSwap(int64(fastest), int64(took)) // if another won, it was about as fast
		}
		return 0
	}
	if fastest == math.MaxInt64 {
		return took
	}
	return max(took-fastest, 0)
}

// ImpairDatabase announces a fault on the way to the database that lasts for d.
// Meanwhile, what the fault adds to a query comes on top of the query time.
func (s *Service) ImpairDatabase(_ context.Context, d time.Duration) error {
	s.db.network.impair(d)
	return nil
}

const impairPath = "/admin/database/impaired"

type impairCall struct {
	For string `json:"for"`
}

func (s *Service) impairOnCall(ctx context.Context, c impairCall) (string, error) {
	d, err := units.ParseDuration(c.For)
	if err != nil {
		return "", fmt.Errorf("%w: for: %w", errBadCall, err)
	}
	return "ok", s.ImpairDatabase(ctx, d)
}

// ImpairDatabase is Service.ImpairDatabase.
func (c *Client) ImpairDatabase(ctx context.Context, d time.Duration) error {
	_, err := call[string](ctx, c, http.MethodPost, impairPath, impairCall{fmt.Sprintf("%dms", d.Milliseconds())})
	return err
}
