package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// httpServer is HTTP/1.1 for a pipelining client. net/http and fasthttp serve
// a connection's requests one at a time, so one miss would hold up every hit
// behind it and the number of connections would cap a stampede.
type httpServer struct {
	workers *Server[*exchange]
	others  http.Handler // everything but products
	timeout time.Duration
}

// Serve answers HTTP on l until ctx ends. It then closes l, answers the
// requests that it has read, and returns. It also stops, with an error, when
// the service's memory budget is exhausted.
func Serve(ctx context.Context, s *Service, l net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	metrics := newMetrics(s)
	running.Go(func() { metrics.sample(ctx) })
	h := &httpServer{
		workers: NewServer(s, func(call Call[*exchange], p Product, err error) {
			call.Tag.product, call.Tag.err = p, err
			call.Tag.finish()
		}),
		others: routes(s, metrics.handler()), timeout: s.config.Timeout,
	}
	defer h.workers.Close()
	defer running.Wait()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.Close() })
	budget := s.config.Backends.Budget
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
			_ = pause(ctx, 10*time.Millisecond) // until a connection closes
		default:
			return fmt.Errorf("accept on %v: %w", l.Addr(), err)
		}
	}
}
