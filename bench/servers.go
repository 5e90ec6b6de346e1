package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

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
	server {
		listen ADDRESS backlog=4096 SECURITY;
		location / { return 200 "ok\n"; }
	}
}
`

// A server is a process on the server's core.
type server struct {
	url     string
	process *exec.Cmd
}

func (b *bench) startNginx(ctx context.Context) (*server, error) { return b.nginx(ctx, "") }

// startSecureNginx serves TLS 1.3 with a certificate of its own.
func (b *bench) startSecureNginx(ctx context.Context) (*server, error) {
	certify := exec.CommandContext(ctx, "openssl", strings.Fields("req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -out tls.pem -keyout tls.key")...)
	certify.Dir = b.dir
	if out, err := certify.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("making a certificate: %w\n%s", err, out)
	}
	s, err := b.nginx(ctx, "ssl; ssl_protocols TLSv1.3; ssl_certificate tls.pem; ssl_certificate_key tls.key")
	if err == nil {
		s.url = strings.Replace(s.url, "http", "https", 1)
	}
	return s, err
}

func (b *bench) nginx(ctx context.Context, security string) (*server, error) {
	return b.start(ctx, func(address string) ([]string, error) {
		config := filepath.Join(b.dir, "nginx.conf")
		text := strings.NewReplacer("ADDRESS", address, "SECURITY", security).Replace(nginxConfig)
		return []string{"nginx", "-p", b.dir, "-e", "stderr", "-c", config}, os.WriteFile(config, []byte(text), 0o600)
	})
}

// startPipelined starts a server that answers a batch of requests in one write.
// nginx makes a write for each, which would be the limit of every generator.
func (b *bench) startPipelined(ctx context.Context) (*server, error) {
	return b.start(ctx, func(address string) ([]string, error) {
		self, err := os.Executable()
		return []string{self, "-serve", address}, err
	})
}

func servePipelined(address string) error {
	server := fasthttp.Server{
		Handler:        func(c *fasthttp.RequestCtx) { c.SetBodyString("ok\n") },
		ReadBufferSize: 64 << 10, WriteBufferSize: 64 << 10,
		Logger: silent{},
	}
	return server.ListenAndServe(address)
}

// silent drops the line that fasthttp logs when a generator ends in mid-request.
type silent struct{}

func (silent) Printf(string, ...any) {}

func (b *bench) start(ctx context.Context, command func(address string) ([]string, error)) (*server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().String()
	free.Close()
	argv, err := command(address)
	if err != nil {
		return nil, err
	}
	s := &server{url: "http://" + address + "/", process: pinned(ctx, b.serverCore, argv...)}
	s.process.Stderr = os.Stderr
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for range 500 {
		var c net.Conn
		if c, err = net.Dial("tcp", address); err == nil {
			return s, c.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start: %w", argv[0], err)
}

func (s *server) stop() {
	_ = s.process.Process.Kill() // it may be gone already
	_ = s.process.Wait()
}

func pinned(ctx context.Context, core string, argv ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "taskset", append([]string{"-c", core}, argv...)...)
}
