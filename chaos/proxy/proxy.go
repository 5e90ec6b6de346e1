package proxy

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

const dialTimeout = 5 * time.Second

// Config describes a Proxy. Only Name and Upstream are required.
type Config struct {
	Name     string
	Listen   string // host:port; empty takes a free port on loopback
	Upstream string // host:port of the server

	NewObserver func() Observer // called for each connection
	// NewObserverAt is used in place of NewObserver, if set. It is given the address that the client reached.
	NewObserverAt func(local net.Addr) Observer
	Handshake     Handshake
	Gate          Gate
	// Dial connects to the server. The default is TCP.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// An Observer sees one connection's bytes as the client does: a request as it arrives, before
// any network fault, and a reply as it leaves, after them. So the time between the two is what
// the client waited.
//
// A chunk is never empty, and may hold part of a message or several. Request and Reply return
// the bytes to send on, which are the chunk itself unless the Observer rewrites traffic. What
// they return must stay unchanged until their next call. They are called from different
// goroutines, and must neither change nor keep the chunk. That direction waits while they run.
//
// The bytes of a Handshake are shown too, but cannot be rewritten.
type Observer interface {
	Request(chunk []byte) (forward []byte)
	Reply(chunk []byte) (forward []byte)
	// Close is called once, after the last chunk.
	Close()
}

// A HalfCloseObserver is also told when the client has shut down its side, after its last request.
// Replies may follow, but the client may have gone: TCP does not say which.
type HalfCloseObserver interface {
	Observer
	EndRequests()
}

// A TurnedAwayObserver is also told of a client that never came to its Handshake, because of a fault or
// because the server hung up. Such a connection may have no bytes to show for it.
type TurnedAwayObserver interface {
	Observer
	TurnedAway()
}

func reportTurnedAway(observer Observer) {
	if observer, ok := observer.(TurnedAwayObserver); ok {
		observer.TurnedAway()
	}
}

// passThrough is the Observer of a proxy that reads nothing.
type passThrough struct{}

func (passThrough) Request(chunk []byte) []byte { return chunk }
func (passThrough) Reply(chunk []byte) []byte   { return chunk }
func (passThrough) Close()                      {}

// A Gate is asked before each connection to the server, and the client is dropped
// if it fails. Otherwise done is called once the server has accepted or refused.
type Gate func() (done func(), err error)

// A Proxy stands between a service and one server.
type Proxy struct {
	config    Config
	addr      string
	toxiproxy *toxiproxy.ApiServer
	links     *toxiproxy.ToxicCollection
	running   sync.WaitGroup
	buffers   bufferPool

	active           atomic.Pointer[activeToxics]  // replaced under mu
	holdingNew       atomic.Pointer[chan struct{}] // see HoldNewConnections
	carried          atomic.Bool
	resets           atomic.Uint64 // how often ResetAll has run
	greetings        atomic.Uint64 // how many delays delayGreeting has drawn
	brokenHandshakes atomic.Int64  // since the last that was finished
	failedDials      atomic.Int64
	halfClosed       atomic.Int64 // connections that wait only for the server

	mu          sync.Mutex
	listener    net.Listener // nil while cut off or closed
	conns       map[*conn]struct{}
	starting    *conn // whose links are being started; see toxic.NewState
	accepted    uint64
	impairments []*Impairment
	cuts        int
	cutAt       time.Time     // when the present cut began
	cutFor      time.Duration // the length of the cuts that have ended
	closed      bool
}

// Start listens at config.Listen, and serves in the background until Close.
func Start(config Config) (*Proxy, error) {
	listener, err := listen(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("starting the %s proxy: %w", config.Name, err)
	}
	return Serve(listener, config)
}

// Serve is Start on a listener that is open already. The proxy closes it.
func Serve(listener net.Listener, config Config) (*Proxy, error) {
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	if config.NewObserver == nil {
		config.NewObserver = func() Observer { return passThrough{} }
	}
	if config.NewObserverAt == nil {
		config.NewObserverAt = func(net.Addr) Observer { return config.NewObserver() }
	}
	p := &Proxy{config: config, addr: listener.Addr().String(), conns: map[*conn]struct{}{}}
	p.active.Store(combine(nil))
	p.toxiproxy = toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p.links = toxiproxy.NewProxy(p.toxiproxy, config.Name, p.addr, config.Upstream).Toxics
	for _, direction := range []string{"upstream", "downstream"} {
		// Toxics can only be added as JSON, so a placeholder is swapped for ours.
		slot, err := p.links.AddToxicJson(strings.NewReader(`{"type": "noop", "stream": "` + direction + `"}`))
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		slot.Toxic, slot.BufferSize = &toxic{proxy: p, onReplies: direction == "downstream"}, heldChunks
	}
	p.startAccepting(listener)
	return p, nil
}

// Addr returns the address that clients connect to.
func (p *Proxy) Addr() string { return p.addr }

// Upstream returns the server's own address, which no network fault affects.
func (p *Proxy) Upstream() string { return p.config.Upstream }

// Carried reports whether any client has sent anything.
func (p *Proxy) Carried() bool { return p.carried.Load() }

// FailedDials counts the clients that were dropped because the server could not be reached.
func (p *Proxy) FailedDials() int64 { return p.failedDials.Load() }

// Resets counts the calls of ResetAll. What clients send on the connections that it ended cannot be counted.
func (p *Proxy) Resets() uint64 { return p.resets.Load() }

// TimeCut is how long the proxy has refused connections so far. The clients that it refused cannot be counted.
func (p *Proxy) TimeCut() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cuts > 0 {
		return p.cutFor + time.Since(p.cutAt)
	}
	return p.cutFor
}

// CheckUpstream fails if the server does not accept a connection.
func (p *Proxy) CheckUpstream() error {
	server, err := p.config.Dial(context.Background(), "tcp", p.config.Upstream)
	if err != nil {
		return err
	}
	p.running.Go(func() {
		defer server.Close()
		if p.config.Handshake != nil {
			p.config.Handshake.Decline(newSocket(server))
		}
	})
	return nil
}

// Close stops the proxy and closes its connections, once handshakes under way have ended.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Cut()
	p.running.Wait()
	return nil
}

// Cut closes every connection and refuses new ones, until it is undone.
func (p *Proxy) Cut() (undo func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cuts++
	if p.cuts == 1 {
		p.cutAt = time.Now()
	}
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
	for c := range p.conns {
		c.close()
	}
	return p.undoCut
}

func (p *Proxy) undoCut() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cuts--
	if p.cuts == 0 {
		p.cutFor += time.Since(p.cutAt)
	}
	if p.cuts > 0 || p.closed {
		return nil
	}
	listener, err := listenAgain(p.addr)
	if err == nil {
		p.startAccepting(listener)
	}
	return err
}

// ResetAll ends every open connection with a TCP reset.
func (p *Proxy) ResetAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resets.Add(1)
	for c := range p.conns {
		c.reset()
	}
}

func (p *Proxy) startAccepting(listener net.Listener) {
	p.listener = listener
	p.running.Go(func() {
		untilCut, cancel := context.WithCancel(context.Background())
		defer cancel()
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // out of descriptors, most likely
				time.Sleep(retryPause)
				continue
			}
			p.running.Go(func() { p.serveClient(untilCut, listener, newSocket(client)) })
		}
	})
}

// serveClient returns when the connection has ended. ctx ends when the proxy is cut off.
func (p *Proxy) serveClient(ctx context.Context, from net.Listener, client *Socket) {
	defer client.Close()
	observer := p.config.NewObserverAt(client.LocalAddr())
	defer observer.Close()
	if p.holdIfAsked(ctx) {
		reportTurnedAway(observer)
		return
	}
	hasHandshake := p.config.Handshake != nil
	if hasHandshake {
		if stillThere := p.delayGreeting(ctx, client); !stillThere {
			if p.active.Load().impaired() {
				reportTurnedAway(observer)
			}
			return
		}
	}
	resetsBefore := p.resets.Load()
	server, err := p.openUpstream(ctx, client, observer)
	if err != nil {
		return
	}
	defer server.Close()
	c := &conn{proxy: p, client: client, server: server, observer: observer, closed: make(chan struct{})}

	// The connection is not in conns yet, so a cut or a reset may have passed it by.
	p.mu.Lock()
	missedCut := p.listener != from
	missedReset := hasHandshake && p.resets.Load() != resetsBefore
	if missedReset {
		client.reset()
	}
	if missedCut || missedReset {
		p.mu.Unlock()
		return
	}
	p.startLinks(c)
	p.mu.Unlock()

	c.links.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

// startLinks hands a connection to toxiproxy. The caller holds mu.
func (p *Proxy) startLinks(c *conn) {
	p.accepted++
	c.number = p.accepted
	p.conns[c] = struct{}{}
	p.starting = c
	c.links.Add(2)
	name := strconv.FormatUint(c.number, 10)
	up := &linkEnds{conn: c, read: c.readRequest, write: c.writeRequest, end: c.endRequests}
	down := &linkEnds{conn: c, read: c.readReply, write: c.writeReply, end: c.endReplies}
	p.links.StartLink(p.toxiproxy, name+" up", up, up, stream.Upstream)
	p.links.StartLink(p.toxiproxy, name+" down", down, down, stream.Downstream)
}

// openUpstream connects to the server for a client, and relays any handshake.
func (p *Proxy) openUpstream(ctx context.Context, client *Socket, observer Observer) (*Socket, error) {
	if p.config.Gate != nil {
		done, err := p.config.Gate()
		if err != nil {
			return nil, err
		}
		defer done()
	}
	handshake := p.config.Handshake
	if handshake != nil {
		// A dial that is given up may already have started the handshake.
		ctx = context.WithoutCancel(ctx)
	}
	dialed, err := p.config.Dial(ctx, "tcp", p.config.Upstream)
	if err != nil {
		p.failedDials.Add(1)
		return nil, err
	}
	server := newSocket(dialed)
	if handshake == nil {
		return server, nil
	}
	client.observe, server.observe = observer.Request, observer.Reply
	if err := handshake.Relay(client, server); err != nil {
		if errors.Is(err, ErrServerLeft) {
			reportTurnedAway(observer)
		}
		p.brokenHandshakes.Add(1)
		server.Close()
		return nil, err
	}
	p.brokenHandshakes.Store(0)
	p.carried.Store(true)
	return server, nil
}
