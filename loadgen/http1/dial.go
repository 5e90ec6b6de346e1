package http1

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
)

// A dialResult is the end of an attempt to connect.
type dialResult struct {
	pool *pool
	tcp  net.Conn
	tls  *tlsConn // nil without TLS
	err  error
}

// dialsAtOnce is how many dials may be under way when the oldest request has
// waited so long: 4 at first, 29 after 10 ms, 1,028 after 64 ms. With a dial for
// every request, the work of the handshakes would itself make more of them wait.
func dialsAtOnce(waited time.Duration) int {
	ms := int(min(waited, time.Second) / time.Millisecond)
	return 4 + ms*ms/4
}

// dial starts to open a connection. The event loop gets it in finishDials.
func (p *pool) dial(ctx context.Context) {
	p.dialing++
	p.loop.dials.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, max(p.loop.plan.Timeout, time.Second))
		defer cancel()
		result := p.connect(ctx, p.loop.tls)
		if result.tls != nil {
			p.probeForHTTP2(ctx, result.tls)
		}
		p.loop.dialed <- result
		p.loop.poller.wake()
	})
}

// connect may run on any goroutine.
func (p *pool) connect(ctx context.Context, config *tls.Config) dialResult {
	result := dialResult{pool: p}
	result.tcp, result.err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", p.origin.Address)
	if result.err != nil || !p.origin.Secure {
		return result
	}
	result.tls, result.err = handshake(ctx, result.tcp, config, p.origin.Address)
	if result.err != nil {
		result.tcp.Close()
	}
	return result
}

// finishDials takes in the dials that have ended.
func (l *eventLoop) finishDials() {
	for len(l.dialed) > 0 {
		result := <-l.dialed
		result.pool.finishDial(result, l.reporter.Now())
	}
}

func (p *pool) finishDial(result dialResult, now time.Duration) {
	p.dialing--
	c := &conn{loop: p.loop, pool: p, index: len(p.conns), tls: result.tls, answeredAt: -never}
	err := result.err
	if err == nil {
		c.socket, err = p.loop.poller.attach(result.tcp, c)
	}
	if err != nil {
		p.dialFailed(err, now)
		return
	}
	if c.tls != nil {
		c.tls.socket = c.socket
		c.socket = c.tls
	}
	p.conns = append(p.conns, c)
	p.dropOverdue(now)
	if p.resends.Len() > 0 {
		c.send(&p.resends, p.loop.batch, now)
		return
	}
	p.fresh = append(p.fresh, c)
	p.release(c)
}

// dialFailed fails the requests that a failed dial was for.
func (p *pool) dialFailed(err error, now time.Duration) {
	if errors.Is(err, context.Canceled) {
		return
	}
	incidents := &p.loop.incidents
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		incidents.dialErr = cmp.Or(incidents.dialErr, err)
		return // those it was for have timed out already
	}
	n := min(p.loop.batch, p.awaitingDial())
	if len(p.conns) == 0 && errors.Is(err, syscall.ECONNREFUSED) {
		n = p.waiting.Len() + p.resends.Len() // nothing listens; a dial for each would only overload us
	}
	if n <= 0 {
		return // no request needed this connection
	}
	result := failed(loadgen.Refused, dialFailure(err))
	if isExhaustion(err) {
		incidents.exhausted = cmp.Or(incidents.exhausted, err)
		result = loadgen.Result{Outcome: loadgen.Unsent}
	} else {
		incidents.dialErr = cmp.Or(incidents.dialErr, err)
	}
	p.dropOverdue(now)
	for ; n > 0 && p.nextQueue().Len() > 0; n-- {
		queue := p.nextQueue()
		p.loop.reporter.Report(&queue.At(0).Request, result, now)
		queue.Pop()
	}
}
