package http1

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
)

// A tlsConn runs TLS in the driver's own loop, over a socket of any poller. Once
// the handshake is done, crypto/tls never waits: it is given the bytes that
// have come and then a timeout, after which it can be read again.
type tlsConn struct {
	net.Conn // read and written only during the handshake
	session  *tls.Conn
	socket   // set after it

	input    []byte
	inputErr error // what follows input, if anything
}

func handshake(ctx context.Context, tcp net.Conn, config *tls.Config, address string) (*tlsConn, error) {
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // it was just dialled
	t := &tlsConn{Conn: tcp}
	t.session = tls.Client(t, config)
	if err := t.session.HandshakeContext(ctx); err != nil {
		return nil, handshakeError{err}
	}
	return t, nil
}

// A handshakeError is a failure to secure a connection that was made.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// Read gives crypto/tls its input.
func (t *tlsConn) Read(b []byte) (int, error) {
	switch {
	case t.socket == nil:
		return t.Conn.Read(b)
	case len(t.input) > 0:
		n := copy(b, t.input)
		t.input = t.input[n:]
		return n, nil
	case t.inputErr != nil:
		return 0, t.inputErr
	}
	return 0, os.ErrDeadlineExceeded
}

// Write takes crypto/tls's output.
func (t *tlsConn) Write(b []byte) (int, error) {
	if t.socket == nil {
		return t.Conn.Write(b)
	}
	t.socket.write(b)
	return len(b), nil
}

// write encrypts and sends. It fails only after an alert, which reading has met already.
func (t *tlsConn) write(data []byte) { _, _ = t.session.Write(data) }

// decrypt gives c the plaintext of every record that data completes, using buffer to hold it.
func (t *tlsConn) decrypt(c *conn, data []byte, inputErr error, buffer []byte) {
	t.input, t.inputErr = data, inputErr
	for !c.closed {
		n, err := t.session.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.onPlaintext(buffer[:n], nil)
			return
		}
		c.onPlaintext(buffer[:n], err)
	}
}
