package loadgen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
)

// A tunnel runs TLS in the driver's own loop, over a socket of any wire. Once
// the handshake is done, crypto/tls never waits: it is given the bytes that
// have come and then a timeout, after which it can be read again.
type tunnel struct {
	net.Conn // read and written only during the handshake
	session  *tls.Conn
	under    socket // set after it

	input []byte
	ended error // what follows input, if anything
}

func shakeHands(ctx context.Context, link net.Conn, config *tls.Config, address string) (*tunnel, error) {
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // it was just dialled
	t := &tunnel{Conn: link}
	t.session = tls.Client(t, config)
	if err := t.session.HandshakeContext(ctx); err != nil {
		return nil, handshakeError{err}
	}
	return t, nil
}

// A handshakeError is a failure to secure a connection that was made.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

func (t *tunnel) Read(b []byte) (int, error) {
	switch {
	case t.under == nil:
		return t.Conn.Read(b)
	case len(t.input) > 0:
		n := copy(b, t.input)
		t.input = t.input[n:]
		return n, nil
	case t.ended != nil:
		return 0, t.ended
	}
	return 0, os.ErrDeadlineExceeded
}

func (t *tunnel) Write(b []byte) (int, error) {
	if t.under == nil {
		return t.Conn.Write(b)
	}
	t.under.write(b)
	return len(b), nil
}

// write fails only after an alert, which reading has met already.
func (t *tunnel) write(data []byte) { _, _ = t.session.Write(data) }

func (t *tunnel) unacknowledged() bool { return t.under.unacknowledged() }

func (t *tunnel) resetOnClose() { t.under.resetOnClose() }

func (t *tunnel) close() { t.under.close() }

// decrypt passes on to c all that data completes, by way of buffer.
func (t *tunnel) decrypt(c *conn, data []byte, ended error, buffer []byte) {
	t.input, t.ended = data, ended
	for !c.closed {
		n, err := t.session.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.take(buffer[:n], nil)
			return
		}
		c.take(buffer[:n], err)
	}
}
