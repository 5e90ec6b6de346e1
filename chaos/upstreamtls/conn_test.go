package upstreamtls

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheServerIsVerifiedAndAClientsOwnTLSIsKept(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler()) // its certificate is for example.com and 127.0.0.1
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	for _, c := range []struct {
		name, node, shared string // the names that the certificate is held to; neither is dialled
		roots              *x509.CertPool
		clientTLS, trusted bool
	}{
		{"the node's own name", "127.0.0.1:1", "seed.test", roots, false, true},
		{"the shared name", "node.test:1", "example.com", roots, false, true},
		{"neither name", "node.test:1", "seed.test", roots, false, false},
		{"an unknown authority", "127.0.0.1:1", "example.com", x509.NewCertPool(), false, false},
		{"a client that verifies for itself", "node.test:1", "seed.test", x509.NewCertPool(), true, true},
	} {
		tcp, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		var distrust error
		conn := Wrap(tcp, c.node, &tls.Config{ServerName: c.shared, RootCAs: c.roots}, func(err error) { distrust = err })
		if c.clientTLS {
			conn = tls.Client(conn, &tls.Config{ServerName: "example.com", RootCAs: roots})
		}
		_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n") // a failure shows in the reply
		status, err := bufio.NewReader(conn).ReadString('\n')
		if strings.Contains(status, "404") != c.trusted || (distrust == nil) != c.trusted {
			t.Errorf("%s: got %q, %v; reported %v", c.name, status, err, distrust)
		}
		conn.Close()
	}
}

func TestClosingEndsAReadThatWaitsForTheFirstWrite(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	conn := Wrap(near, "node.test:1", &tls.Config{}, nil)
	go conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("a closed connection was read")
	}
}

func TestAClientThatLeavesInSilenceGetsNoAlert(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	silent := Wrap(near, "node.test:1", &tls.Config{}, nil).(*conn)
	go func() { _, _ = far.Write([]byte("an alert")) }()
	if err := silent.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if n, _ := silent.Read(make([]byte, 16)); n > 0 {
		t.Errorf("it got %d bytes", n)
	}
}
