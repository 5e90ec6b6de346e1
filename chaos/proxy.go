package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/rs/zerolog"
)

const (
	dialTimeout = 5 * time.Second
	// probeTimeout is how long checkUpstream waits for a greeting.
	probeTimeout = 2 * time.Second
)

// DatabaseProxy is the name of a database's proxy. Such a proxy takes care that
// no fault breaks off a MySQL login.
const DatabaseProxy = "database"

// A Proxy stands between a service and one server. Each connection is a pair
// of toxiproxy links with one toxic, which faults steer without ever changing
// the chain: changing it under load can deadlock toxiproxy.
//
// The sockets are held here, not by toxiproxy, whose accept loop hangs with its
// upstream, ends for good at any error, and cannot reset an open connection.
type Proxy struct {
	addr, upstream string
	database       bool
	usage          *usage // nil unless the clients are a user's service
	server         *toxiproxy.ApiServer
	links          *toxiproxy.ToxicCollection
	carried        atomic.Bool
	weather        atomic.Pointer[weather]
	resets         atomic.Uint64 // how often resetAll has run
	greetings      atomic.Uint64 // how many delays admit has drawn
	brokenLogins   atomic.Int64  // since the last that was finished
	gate           atomic.Pointer[Gate]
	running        sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener // nil while cut off or closed
	conns    map[*conn]struct{}
	starting *conn // whose links are being started, for the toxic to claim
	accepted uint64
	effects  []*effect
	cuts     int
	closed   bool
}

// NewProxy starts a proxy to upstream. An empty listen address takes a free
// port, and one with no host listens on loopback.
func NewProxy(name, listen, upstream string) (*Proxy, error) {
	return startProxy(name, listen, upstream, nil)
}

func startProxy(name, listen, upstream string, u *usage) (*Proxy, error) {
	listener, err := listenAt(listen)
	if err != nil {
		return nil, fmt.Errorf("starting the %s proxy: %w", name, err)
	}
	p := &Proxy{addr: listener.Addr().String(), upstream: upstream, conns: map[*conn]struct{}{}}
	p.database, p.usage = name == DatabaseProxy, u
	p.weather.Store(combine(nil))
	p.server = toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p.links = toxiproxy.NewProxy(p.server, name, p.addr, upstream).Toxics
	for _, direction := range []string{"upstream", "downstream"} {
		// Toxics can only be added as JSON, so a placeholder is swapped for ours.
		slot, err := p.links.AddToxicJson(strings.NewReader(`{"type": "noop", "stream": "` + direction + `"}`))
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		slot.Toxic, slot.BufferSize = &toxic{proxy: p, replies: direction == "downstream"}, heldChunks
	}
	p.serve(listener)
	return p, nil
}

// Addr returns the address that clients connect to.
func (p *Proxy) Addr() string { return p.addr }

// Carried reports whether any client has sent anything.
func (p *Proxy) Carried() bool { return p.carried.Load() }

// A Gate is asked before each connection to the server. If it allows one, done
// is called once the server has accepted or refused it.
type Gate func() (done func(), err error)

// SetGate makes the proxy drop each new client that gate does not allow.
func (p *Proxy) SetGate(gate Gate) { p.gate.Store(&gate) }

// Close stops the proxy and closes its connections, once logins under way have ended.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.cut()
	p.running.Wait()
	return nil
}

// cut closes every connection and refuses new ones, until it is undone.
func (p *Proxy) cut() (undo func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cuts++
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
	for c := range p.conns {
		c.close()
	}
	return func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.cuts--; p.cuts > 0 || p.closed {
			return nil
		}
		listener, err := relisten(p.addr)
		if err == nil {
			p.serve(listener)
		}
		return err
	}
}

// resetAll resets every open connection.
func (p *Proxy) resetAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resets.Add(1)
	for c := range p.conns {
		c.reset()
	}
}

func (p *Proxy) serve(listener net.Listener) {
	p.listener = listener
	p.running.Go(func() {
		dialing, cancel := context.WithCancel(context.Background())
		defer cancel()
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // out of descriptors, most likely
				time.Sleep(5 * time.Millisecond)
				continue
			}
			p.running.Go(func() { p.connect(dialing, listener, newSocket(client)) })
		}
	})
}

// connect serves one client. Its context ends when the proxy is cut off.
func (p *Proxy) connect(ctx context.Context, from net.Listener, client *socket) {
	defer client.Close()
	if p.database && !p.admit(ctx, client) {
		return
	}
	resets := p.resets.Load()
	server, err := p.openUpstream(ctx, client)
	if err != nil {
		return
	}
	defer server.Close()
	c := &conn{proxy: p, client: client, server: server, classifier: p.newClassifier(), closed: make(chan struct{})}

	p.mu.Lock()
	wasCut, wasReset := p.listener != from, p.database && p.resets.Load() != resets
	if wasReset {
		client.reset()
	}
	if wasCut || wasReset {
		p.mu.Unlock()
		return
	}
	p.accepted++
	c.number, p.starting, p.conns[c] = p.accepted, c, struct{}{}
	name := strconv.FormatUint(c.number, 10)
	c.links.Add(2)
	p.links.StartLink(p.server, name+" up", requests{c}, sink{c, server}, stream.Upstream)
	p.links.StartLink(p.server, name+" down", replies{c}, sink{c, client}, stream.Downstream)
	p.mu.Unlock()

	c.links.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

// openUpstream connects to the server for a client, and sees a MySQL login through.
func (p *Proxy) openUpstream(ctx context.Context, client *socket) (*socket, error) {
	if gate := p.gate.Load(); gate != nil {
		done, err := (*gate)()
		if err != nil {
			return nil, err
		}
		defer done()
	}
	if p.database {
		// A dial that is given up may already have started a login.
		ctx = context.WithoutCancel(ctx)
	}
	dialed, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", p.upstream)
	if err != nil {
		return nil, err
	}
	server := newSocket(dialed)
	if !p.database {
		return server, nil
	}
	if err := relayLogin(client, server); err != nil {
		p.brokenLogins.Add(1)
		server.Close()
		return nil, err
	}
	p.brokenLogins.Store(0)
	p.carried.Store(true)
	return server, nil
}

func (p *Proxy) newClassifier() classifier {
	switch {
	case p.usage == nil:
		return nil
	case p.database:
		return &sqlClassifier{}
	}
	return &redisClassifier{usage: p.usage}
}

// admit does to a new client what the faults in force would do to the server's
// greeting, and reports whether the client is still there afterwards. The
// server is dialled only then, so it never hears of a client that gave up.
func (p *Proxy) admit(ctx context.Context, client *socket) bool {
	arrived := time.Now()
	spoke, stop := client.watch()
	defer stop()
	for ctx.Err() == nil {
		w := p.weather.Load()
		if w.reset {
			client.reset()
			return false
		}
		var due <-chan time.Time // never, in a black hole
		if !w.hold {
			if p.brokenLogins.Load() >= maxBrokenLogins {
				return true
			}
			due = time.After(time.Until(arrived.Add(w.greetingDelay(p.greetings.Add(1)))))
		}
		select {
		case <-due:
			return true
		case err := <-spoke: // it left, or it speaks first and so waits for no greeting
			return err == nil
		case <-w.over:
		case <-ctx.Done():
		}
	}
	return false
}

// checkUpstream reports whether the server accepts connections.
func (p *Proxy) checkUpstream() error {
	probe, err := net.DialTimeout("tcp", p.upstream, dialTimeout)
	if err != nil {
		return err
	}
	p.running.Go(func() {
		defer probe.Close()
		if p.database {
			declineGreeting(newSocket(probe), probeTimeout)
		}
	})
	return nil
}
