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

const dialTimeout = 5 * time.Second

// A Proxy stands between a service and one server. Each connection is a pair
// of toxiproxy links with one toxic, which faults steer without ever changing
// the chain: changing it under load can deadlock toxiproxy.
//
// The sockets are held here, not by toxiproxy, whose accept loop hangs with its
// upstream, ends for good at any error, and cannot reset an open connection.
type Proxy struct {
	addr, upstream string
	server         *toxiproxy.ApiServer
	links          *toxiproxy.ToxicCollection
	carried        atomic.Bool
	weather        atomic.Pointer[weather]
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
	listener, err := listenAt(listen)
	if err != nil {
		return nil, fmt.Errorf("starting the %s proxy: %w", name, err)
	}
	p := &Proxy{addr: listener.Addr().String(), upstream: upstream, conns: map[*conn]struct{}{}}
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

// Close stops the proxy and closes its connections.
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
			p.running.Go(func() { p.connect(dialing, listener, client.(*net.TCPConn)) })
		}
	})
}

func (p *Proxy) connect(ctx context.Context, from net.Listener, client *net.TCPConn) {
	server, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", p.upstream)
	if err != nil {
		client.Close()
		return
	}
	c := &conn{proxy: p, client: client, server: server, closed: make(chan struct{})}

	p.mu.Lock()
	if p.listener != from { // cut off meanwhile
		p.mu.Unlock()
		c.close()
		return
	}
	p.accepted++
	c.number, p.starting, p.conns[c] = p.accepted, c, struct{}{}
	name := strconv.FormatUint(c.number, 10)
	c.links.Add(2)
	p.links.StartLink(p.server, name+" up", requests{c}, sink{c, server}, stream.Upstream)
	p.links.StartLink(p.server, name+" down", server, sink{c, client}, stream.Downstream)
	p.mu.Unlock()

	c.links.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}
