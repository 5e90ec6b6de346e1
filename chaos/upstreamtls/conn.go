// Package upstreamtls encrypts a proxy's connection to its server, for a client that speaks plainly.
//
// A client that speaks TLS itself is passed through untouched, so that its TLS is neither stripped
// nor wrapped in ours. The client's first byte tells which it is, so the protocol must be one in
// which the client speaks first.
package upstreamtls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
)

// handshakeRecord is the first byte that a TLS client sends.
const handshakeRecord = 0x16

// A conn is a TCP connection that its first Write may put TLS on.
type conn struct {
	net.Conn
	config *tls.Config

	once   sync.Once
	chosen chan struct{} // closed once stream is set
	stream net.Conn
}

// Wrap takes a new connection to the server at addr. Its certificate must be for addr's host or for
// config.ServerName, since the nodes of a Cluster often share the certificate of its one public
// name. If it is for neither, untrusted is called and the connection fails.
func Wrap(tcp net.Conn, addr string, config *tls.Config, untrusted func(error)) net.Conn {
	host, _, _ := net.SplitHostPort(addr)
	own := config.Clone()
	if net.ParseIP(host) == nil {
		own.ServerName = host
	}
	if !config.InsecureSkipVerify {
		own.InsecureSkipVerify = true // the library's own check takes only one name
		own.VerifyConnection = func(state tls.ConnectionState) error {
			err := verify(state.PeerCertificates, config.RootCAs, host, config.ServerName)
			if err != nil {
				untrusted(err)
			}
			return err
		}
	}
	return &conn{Conn: tcp, config: own, chosen: make(chan struct{})}
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, host, sharedName string) error {
	leaf := chain[0] // a handshake with no certificate has failed before this
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	if leaf.VerifyHostname(sharedName) == nil {
		options.DNSName = sharedName
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := leaf.Verify(options)
	return err
}

func (c *conn) choose(encrypt bool) {
	c.once.Do(func() {
		c.stream = c.Conn
		if encrypt {
			c.stream = tls.Client(c.Conn, c.config)
		}
		close(c.chosen)
	})
}

func (c *conn) Write(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	c.choose(b[0] != handshakeRecord)
	return c.stream.Write(b)
}

// Read waits for the first Write.
func (c *conn) Read(b []byte) (int, error) {
	<-c.chosen
	return c.stream.Read(b)
}

// Close sends no TLS alert, since that could block while a fault is cutting connections.
func (c *conn) Close() error {
	err := c.Conn.Close()
	c.choose(false) // wakes Read
	return err
}

// CloseWrite passes on a client's half-close.
func (c *conn) CloseWrite() error {
	select {
	case <-c.chosen:
	default: // the server would answer silence with a TLS alert, which a plain client must not get
		return c.Close()
	}
	if stream, ok := c.stream.(interface{ CloseWrite() error }); ok {
		return stream.CloseWrite()
	}
	return errors.ErrUnsupported
}
