package loadgen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

// dialed is the end of an attempt to connect.
type dialed struct {
	pool   *pool
	socket net.Conn
	tunnel *tunnel // nil without TLS
	err    error
}

// dialsAtOnce is how many dials may be under way when the oldest request has
// waited so long: 4 at first, 29 after 10 ms, 1,028 after 64 ms. With a dial for
// every request, the work of the handshakes would itself make more of them wait.
func dialsAtOnce(waited time.Duration) int {
	ms := int(min(waited, time.Second) / time.Millisecond)
	return 4 + ms*ms/4
}

func (p *pool) dial(ctx context.Context) {
	p.dialing++
	p.dials.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, max(p.g.plan.Timeout, time.Second))
		defer cancel()
		result := p.connect(ctx, p.tls)
		if result.tunnel != nil {
			p.probeForHTTP2(ctx, result.tunnel)
		}
		p.dialed <- result
		p.wire.wake()
	})
}

// connect may run on any goroutine.
func (p *pool) connect(ctx context.Context, config *tls.Config) dialed {
	result := dialed{pool: p}
	result.socket, result.err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", p.address)
	if result.err != nil || !p.secure {
		return result
	}
	result.tunnel, result.err = shakeHands(ctx, result.socket, config, p.address)
	if result.err != nil {
		result.socket.Close()
	}
	return result
}

// adopt takes in the dials that have ended.
func (d *driver) adopt() {
	for len(d.dialed) > 0 {
		result := <-d.dialed
		result.pool.adopt(result, d.g.Now())
	}
}

func (p *pool) adopt(result dialed, now time.Duration) {
	p.dialing--
	c, err := &conn{pool: p, index: len(p.conns), answeredAt: -never}, result.err
	if err == nil {
		c.socket, err = p.wire.attach(result.socket, c)
	}
	if err != nil {
		p.refuse(err, now)
		return
	}
	if t := result.tunnel; t != nil {
		t.under, c.socket, c.tunnel = c.socket, t, t
	}
	p.conns = append(p.conns, c)
	p.dropOverdue(now)
	if p.resends.Len() > 0 {
		c.send(&p.resends, now)
		return
	}
	p.fresh = append(p.fresh, c)
	p.release(c)
}

// refuse fails the requests that a failed dial was for.
func (p *pool) refuse(err error, now time.Duration) {
	if errors.Is(err, context.Canceled) {
		return
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		p.dialErr = cmp.Or(p.dialErr, err)
		return // those it was for have timed out already
	}
	n := min(p.depth, p.unprovided())
	if len(p.conns) == 0 && errors.Is(err, syscall.ECONNREFUSED) {
		n = p.waiting.Len() + p.resends.Len() // nothing listens; a dial for each would only overload us
	}
	if n <= 0 {
		return // no request needed this connection
	}
	result := failed(Refused, dialFailure(err))
	if exhausts(err) {
		p.exhausted, result = cmp.Or(p.exhausted, err), Result{Outcome: Unsent}
	} else {
		p.dialErr = cmp.Or(p.dialErr, err)
	}
	p.dropOverdue(now)
	for ; n > 0 && p.next().Len() > 0; n-- {
		r := p.next().Pop()
		p.end(&r.Request, result, now)
	}
}
