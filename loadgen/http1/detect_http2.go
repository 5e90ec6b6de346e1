package http1

import (
	"context"
	"sync"
	"sync/atomic"
)

// This file recognises a server that speaks only HTTP/2, so that a result can say so.

// An http2Probe holds the signs that a server speaks HTTP/2.
type http2Probe struct {
	once sync.Once
	seen atomic.Bool
}

// probeForHTTP2 asks a TLS server that did not agree to HTTP/1.1 whether it agrees
// to HTTP/2. Some finish the handshake regardless, and then close without a word.
// It costs one handshake in a run, and sends no request.
func (p *pool) probeForHTTP2(ctx context.Context, t *tlsConn) {
	if t.session.ConnectionState().NegotiatedProtocol != "" {
		return
	}
	p.http2.once.Do(func() {
		config := p.loop.tls.Clone()
		config.NextProtos = []string{"h2"}
		probe := p.connect(ctx, config)
		if probe.err == nil {
			p.http2.seen.Store(probe.tls.session.ConnectionState().NegotiatedProtocol == "h2")
			probe.tls.session.Close()
		}
	})
}

// isHTTP2Frame reports whether data starts as a server's side of HTTP/2 does: with
// a short SETTINGS or GOAWAY frame on stream 0 (RFC 9113, section 4.1).
func isHTTP2Frame(data []byte) bool {
	const headerSize, settings, goAway = 9, 0x4, 0x7
	return len(data) >= headerSize && data[0] == 0 &&
		(data[3] == settings || data[3] == goAway) && string(data[5:headerSize]) == "\x00\x00\x00\x00"
}

// blameProtocol replaces the reason for a broken connection with HTTP/2, if the server has shown
// that it speaks that and has never answered in HTTP/1.1.
func (p *pool) blameProtocol(reason string) string {
	if !p.answered && p.http2.seen.Load() {
		p.loop.incidents.metHTTP2 = true
		return onlyHTTP2
	}
	return reason
}
