package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// Both servers reply as a real service would: with a page of JSON, and a request ID of 32
// hex digits that differs each time. Tiny replies with identical headers would flatter
// any generator that skips parsing what it has seen before.
const requestIDHeader = "X-Request-Id"

var replyBody = `{"id":1,"name":"Kettle","description":"` + strings.Repeat("Boils water. ", 37) + `"}`

// nginxConfig takes the address, any TLS settings, the request ID's header and the body.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	default_type application/json;
	server {
		listen %s backlog=4096 %s;
		add_header %s $request_id;
		location / { return 200 '%s'; }
	}
}
`

// A server is a process on the server's core.
type server struct {
	url string
	cmd *exec.Cmd
}

func startNginx(h *harness) (*server, error) { return h.startNginxWith("http", "") }

// startTLSNginx serves TLS 1.3 with a certificate of its own.
func startTLSNginx(h *harness) (*server, error) {
	const certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -out tls.pem -keyout tls.key"
	openssl := h.command(anyCore, "openssl", strings.Fields(certificate)...)
	openssl.Dir = h.dir
	if _, err := output(openssl); err != nil {
		return nil, err
	}
	return h.startNginxWith("https", "ssl; ssl_protocols TLSv1.3; ssl_certificate tls.pem; ssl_certificate_key tls.key")
}

func (h *harness) startNginxWith(scheme, tlsSettings string) (*server, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(h.dir, "nginx.conf")
	config := fmt.Appendf(nil, nginxConfig, address, tlsSettings, requestIDHeader, replyBody)
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return nil, err
	}
	return h.startServer(scheme, address, "nginx", "-p", h.dir, "-e", "stderr", "-c", file)
}

// serveCommand, with an address, makes this program the pipelining server.
const serveCommand = "serve"

// startPipelined starts a server that answers a batch of requests in one write.
// nginx makes a write for each, which would be the limit of every generator.
func startPipelined(h *harness) (*server, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return h.startServer("http", address, self, serveCommand, address)
}

func servePipelined(address string) error {
	server := fasthttp.Server{
		Handler:         reply,
		ReadBufferSize:  64 << 10,
		WriteBufferSize: 256 << 10,                  // room for 256 replies
		Logger:          log.New(io.Discard, "", 0), // it logs each generator that ends in mid-request
	}
	return server.ListenAndServe(address)
}

// reply allocates nothing, so that the server is as little of a limit as it can be.
func reply(c *fasthttp.RequestCtx) {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	var digits [32]byte
	hex.Encode(digits[:], id[:])
	c.Response.Header.SetBytesV(requestIDHeader, digits[:])
	c.SetContentType("application/json")
	c.SetBodyString(replyBody)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// startServer runs a program, and waits up to five seconds for it to listen.
func (h *harness) startServer(scheme, address, program string, args ...string) (*server, error) {
	s := &server{url: scheme + "://" + address + "/", cmd: h.command(h.serverCore, program, args...)}
	s.cmd.Stderr = os.Stderr
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	for range 500 {
		if conn, err := net.Dial("tcp", address); err == nil {
			return s, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start listening on %s", program, address)
}

func (s *server) stop() {
	_ = s.cmd.Process.Kill() // it may be gone already
	_ = s.cmd.Wait()
}
