package proxy

import (
	"io"
	"testing"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// The faults' own tests, in package chaos, cover the rest of the proxy.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBlackholeForgetsClientsThatGiveUp(t *testing.T) {
	p, connect := startProxy(t, Config{})
	client, server := connect()

	Impairment{Hold: true}.Apply(p)
	testenv.Must(client.Write([]byte("lost")))
	client.Close()
	if got := testenv.Must(io.ReadAll(server)); len(got) > 0 {
		t.Errorf("the server got %q", got)
	}
	awaitAtMostOpen(p, 0)
}
