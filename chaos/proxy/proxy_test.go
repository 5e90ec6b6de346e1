package proxy

import (
	"io"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The faults' own tests, in package chaos, cover the rest of the proxy.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestBlackholeForgetsClientsThatGiveUp(t *testing.T) {
	listener := must(ListenFree())
	defer listener.Close()
	p := must(Start(Config{Name: "redis", Upstream: listener.Addr().String()}))
	defer p.Close()
	client := must(net.Dial("tcp", p.Addr()))
	server := must(listener.Accept())
	defer server.Close()

	Impairment{Hold: true}.Apply(p)
	must(client.Write([]byte("lost")))
	client.Close()
	if got := must(io.ReadAll(server)); len(got) > 0 {
		t.Errorf("the server got %q", got)
	}
	for open := 1; open > 0; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		open = len(p.conns)
		p.mu.Unlock()
	}
}
