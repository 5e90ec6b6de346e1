package chaos

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An echo is a server that sends back what it gets, behind a proxy.
type echo struct {
	*proxy.Proxy
	targets  *Targets
	received atomic.Int64
}

func newEcho(t testing.TB) *echo {
	listener := must(proxy.ListenFree())
	return serveEcho(t, listener, must(proxy.Start(proxy.Config{Name: "redis", Upstream: listener.Addr().String()})))
}

func serveEcho(t testing.TB, listener net.Listener, front *proxy.Proxy) *echo {
	e := &echo{Proxy: front}
	node := &Node{Name: "primary", Proxy: e.Proxy}
	e.targets = &Targets{Redis: []*Node{node}, Database: node}
	t.Cleanup(func() { e.Close(); listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, io.TeeReader(conn, e))
			}()
		}
	}()
	return e
}

func (e *echo) Write(b []byte) (int, error) {
	e.received.Add(int64(len(b)))
	return len(b), nil
}

func (e *echo) dial(t testing.TB) net.Conn {
	conn := must(net.Dial("tcp", e.Addr()))
	t.Cleanup(func() { conn.Close() })
	if err := roundTrip(conn, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	return conn
}

// apply starts a fault and returns what undoes it.
func (e *echo) apply(t *testing.T, yaml string) func() {
	step := settings.Must[Step]("{at: 0s, " + yaml + "}")
	f, _ := step.chosen()
	undo := must(f.apply(t.Context(), faultContext{Step: step, targets: e.targets}))
	return func() {
		if err := undo(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

var errGarbled = errors.New("the bytes came back changed")

// roundTrip reads while it writes, since a pipe has no buffer to hold the echo.
func roundTrip(conn net.Conn, message []byte) error {
	written := make(chan error, 1)
	go func() {
		_, err := conn.Write(message)
		written <- err
	}()
	if err := expect(conn, message); err != nil {
		return err
	}
	return <-written
}

func expect(conn net.Conn, message []byte) error {
	got := make([]byte, len(message))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if !bytes.Equal(got, message) {
		return errGarbled
	}
	return nil
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read gave %v, want silence", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
}

func TestDownLastsUntilEveryOverlappingStepIsLifted(t *testing.T) {
	e := newEcho(t)
	conn := e.dial(t)
	first, second := e.apply(t, "kind: redis_down"), e.apply(t, "kind: db_down")
	if roundTrip(conn, []byte("x")) == nil {
		t.Error("an open connection survived")
	}
	first()
	if _, err := net.Dial("tcp", e.Addr()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dial gave %v, want a refusal", err)
	}
	second()
	e.dial(t)
}

func TestLiftingReleasesWhatWasHeld(t *testing.T) {
	for _, yaml := range []string{
		"kind: redis_latency, latency: 1h", "kind: redis_blackhole", "kind: redis_bandwidth, per_second: 1B",
	} {
		e := newEcho(t)
		conn, message := e.dial(t), randomBytes(50_000)
		undo := e.apply(t, yaml)
		must(conn.Write(message))
		expectSilence(t, conn)
		if got := e.received.Load(); strings.Contains(yaml, "blackhole") && got != int64(len("hello")) {
			t.Errorf("%d bytes reached the server through a black hole", got)
		}
		undo()
		if err := expect(conn, message); err != nil {
			t.Errorf("%s: %v", yaml, err)
		}
	}
}

func TestResetIsARealResetOfOldAndNewConnections(t *testing.T) {
	e := newEcho(t)
	idle := e.dial(t)
	undo := e.apply(t, "kind: redis_reset, for: 1s")
	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("an idle connection got %v", err)
	}
	fresh := must(net.Dial("tcp", e.Addr()))
	defer fresh.Close()
	if err := roundTrip(fresh, []byte("x")); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a new connection got %v", err)
	}
	undo()
	conn := e.dial(t)

	faults := play(t.Context(), e.targets, "[{at: 0s, kind: redis_reset}]")
	if roundTrip(conn, []byte("x")) == nil || faults[0].Error != "" {
		t.Errorf("a single reset left a connection open: %+v", faults)
	}
	e.dial(t)
}

func TestAFaultOnAnUnusedProxyIsAnError(t *testing.T) {
	e := newEcho(t)
	const steps = "[{at: 0s, for: 1ms, kind: redis_down}]"
	if f := play(t.Context(), e.targets, steps)[0]; !strings.Contains(f.Error, "carried no traffic") {
		t.Errorf("unused: %+v", f)
	}
	e.dial(t)
	if f := play(t.Context(), e.targets, steps)[0]; f.Error != "" {
		t.Errorf("used: %+v", f)
	}
}

func TestAPortTakenDuringAnOutageIsAnError(t *testing.T) {
	e := newEcho(t)
	undo := e.Cut()
	defer must(net.Listen("tcp", e.Addr())).Close()
	if err := undo(); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
}

// Clients that hang up on queued replies, while toxics come and go, are what
// deadlocks a stock toxiproxy.
func TestFaultCyclesWithImpatientClients(t *testing.T) {
	e := newEcho(t)
	e.dial(t)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for message := randomBytes(200_000); ctx.Err() == nil; {
				conn, err := net.Dial("tcp", e.Addr())
				if err != nil {
					time.Sleep(time.Millisecond)
					continue
				}
				_ = conn.SetDeadline(time.Now().Add(5 * time.Millisecond))
				if errors.Is(roundTrip(conn, message), errGarbled) {
					t.Error(errGarbled)
				}
				conn.Close()
			}
		})
	}
	kinds := []Kinds{
		{RedisLatency: &Latency{Latency: 20 * time.Millisecond, Jitter: 5 * time.Millisecond}},
		{RedisDown: &Down{}},
		{RedisBlackhole: &Blackhole{}},
		{RedisReset: &Reset{}},
		{RedisBandwidth: &Bandwidth{PerSecond: 1000}},
	}
	var steps []Step
	for i := range 200 {
		at := time.Duration(i) * 6 * time.Millisecond
		steps = append(steps, Step{At: at, For: 8 * time.Millisecond, Kinds: kinds[i%len(kinds)]})
	}
	lifted := 0
	Timeline{Steps: steps, Targets: e.targets, Ended: func(f record.Fault) {
		lifted++
		if f.Error != "" {
			t.Errorf("%+v", f)
		}
	}}.Play(ctx, time.Now())
	stop()
	clients.Wait()
	e.dial(t)
	if lifted != len(steps) {
		t.Errorf("%d of %d faults were lifted", lifted, len(steps))
	}
}

// proxyRedis puts a user's Redis behind proxies.
func proxyRedis(t *testing.T, listen, upstream string) *Targets {
	t.Helper()
	proxies := NewRedisProxies(RedisProxyConfig{Listen: listen, Keys: keystats.New(), RewriteAddresses: true})
	t.Cleanup(func() { proxies.Close() })
	if err := proxies.Connect(t.Context(), upstream); err != nil {
		t.Fatal(err)
	}
	return proxies.Targets()
}

func TestProxiesInFrontOfAUsersServers(t *testing.T) {
	upstream := newEcho(t).Addr()
	free := must(proxy.ListenFree())
	free.Close()
	_, port, _ := net.SplitHostPort(free.Addr().String())

	dead := NewRedisProxies(RedisProxyConfig{})
	err := errors.Join(dead.Connect(t.Context(), free.Addr().String()), dead.Close())
	if err == nil || !strings.Contains(err.Error(), "proxies.redis.upstream") {
		t.Errorf("a dead upstream gave %v", err)
	}
	targets := proxyRedis(t, port, upstream)
	front := &echo{Proxy: targets.Redis[0].Proxy}
	front.dial(t)
	if front.Addr() != "127.0.0.1:"+port {
		t.Errorf("a port alone listens on %s", front.Addr())
	}
	for _, kind := range []string{"flush", "redis_kill", "redis_freeze", "redis_memory", "redis_block"} {
		f := play(t.Context(), targets, "[{at: 0s, kind: "+kind+"}]")[0]
		if !strings.Contains(f.Error, errNotOurs.Error()) {
			t.Errorf("%s on a user's server: %+v", kind, f)
		}
	}
}

func TestBadRoutes(t *testing.T) {
	for want, route := range map[string]Route{
		"listen must":   {"somewhere", "127.0.0.1:1"},
		"upstream must": {"1", "redis://:hunter2@127.0.0.1:2"},
		"the same":      {":1", "localhost:1"},
	} {
		err := route.Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v, want %q", route, err, want)
		}
	}
}
