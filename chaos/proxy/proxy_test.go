package proxy

import (
	"io"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// The faults' own tests, in package chaos, cover the rest of the proxy.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBlackholeForgetsClientsThatGiveUp(t *testing.T) {
	listener := testenv.Must(ListenFree())
	defer listener.Close()
	p := testenv.Must(Start(Config{Name: "redis", Upstream: listener.Addr().String()}))
	defer p.Close()
	client := testenv.Must(net.Dial("tcp", p.Addr()))
	server := testenv.Must(listener.Accept())
	defer server.Close()

	Impairment{Hold: true}.Apply(p)
	testenv.Must(client.Write([]byte("lost")))
	client.Close()
	if got := testenv.Must(io.ReadAll(server)); len(got) > 0 {
		t.Errorf("the server got %q", got)
	}
	for open := 1; open > 0; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		open = len(p.conns)
		p.mu.Unlock()
	}
}
