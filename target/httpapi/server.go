// Package httpapi serves the reference service over HTTP, for "cachedrill serve" and for runs that load it
// through sockets.
//
// Serve accepts connections. Requests for /products/{id} are the hot path: conn.go parses them, hands them to
// the service's workers in batches, and writes the replies in order. Everything else (health, Prometheus
// metrics, and the admin calls that faults use) goes to an ordinary net/http handler in admin.go. Client makes
// those admin calls from another process.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// A server is HTTP/1.1 for a pipelining client. net/http and fasthttp serve
// a connection's requests one at a time, so one miss would hold up every hit
// behind it and the number of connections would cap a stampede.
type server struct {
	workers *target.Server[*exchange]
	admin   http.Handler // everything but products
	timeout time.Duration
}

// Serve answers HTTP on l until ctx ends. It then closes l, answers the
// requests that it has read, and returns. It also stops, with an error, when
// the service's memory budget is exhausted.
func Serve(ctx context.Context, s *target.Service, l net.Listener) error {
	workers := target.NewServer(s, func(call target.Call[*exchange], p catalog.Product, err error) {
		call.Tag.product, call.Tag.err = p, err
		call.Tag.finish()
	})
	workers.ClientOf = func(x *exchange) context.Context { return x.conn.client }
	// These run in reverse: stop reading, wait for the replies, and only then stop the workers.
	defer workers.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.Close() })

	metrics := newMetrics(s)
	running.Go(func() { metrics.sampleEverySecond(ctx) })
	h := &server{workers: workers, admin: adminRoutes(s, metrics.handler()), timeout: s.Config().Timeout}
	budget := s.Config().Backends.Budget
	if budget != nil {
		running.Go(func() {
			select {
			case <-budget.Exhausted():
				cancel()
			case <-ctx.Done():
			}
		})
	}

	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			running.Go(func() { h.serve(ctx, conn) })
		case ctx.Err() != nil && budget != nil:
			return budget.Err()
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			time.Sleep(10 * time.Millisecond) // until a connection closes
		default:
			return fmt.Errorf("accept on %v: %w", l.Addr(), err)
		}
	}
}
