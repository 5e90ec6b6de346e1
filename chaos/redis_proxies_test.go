package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/settings"
)

// announce returns what a client that reached us on loopback is told in place of addr.
func announce(r *RedisProxies, addr string) string {
	return r.translate(addr, r.Nodes()[0].Proxy.Upstream(), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
}

func isRefused(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func echoesAt(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	return roundTrip(conn, []byte("+hello\r\n")) == nil
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func TestAFaultInForceReachesANodeThatIsFoundLater(t *testing.T) {
	targets, late := proxyRedis(t, "", newEcho(t).Addr()), newEcho(t).Addr()
	undo := (&echo{targets: targets}).apply(t, "kind: down, proxy: redis")
	told := announce(targets.RedisProxies, late)
	if told == late || !isRefused(told) {
		t.Fatalf("during the fault, %s was announced as %s, which takes connections", late, told)
	}
	undo()
	if !echoesAt(told) {
		t.Error("the fault was not lifted from the new proxy")
	}
	for _, same := range []string{late, ":" + portOf(late), "localhost:" + portOf(late), told} {
		if got := announce(targets.RedisProxies, same); got != told {
			t.Errorf("%s was announced as %s, want %s", same, got, told)
		}
	}
}

func TestAnAddressOnTheAnnouncersOwnMachine(t *testing.T) {
	for announced, want := range map[string]string{
		":1": "seed.test:1", "0.0.0.0:1": "seed.test:1", "127.0.0.1:1": "seed.test:1", "node.test:1": "node.test:1",
	} {
		if got := resolveOwnHost(announced, "seed.test:2"); got != want {
			t.Errorf("%s: got %s, want %s", announced, got, want)
		}
	}
}

func TestAnnouncementsOpenABoundedNumberOfProxies(t *testing.T) {
	r := proxyRedis(t, "", newEcho(t).Addr()).RedisProxies
	var announced, told string
	for i := range maxRedisProxies {
		announced = fmt.Sprintf("node%d.test:1", i) // never dialled, since no client follows
		told = announce(r, announced)
	}
	if len(r.Nodes()) != maxRedisProxies || told != announced || !strings.Contains(fmt.Sprint(r.Err()), announced) {
		t.Errorf("%d proxies; the last node was announced as %s, and reported as %v", len(r.Nodes()), told, r.Err())
	}
}

func TestANewNodeCanBeKeptFromClients(t *testing.T) {
	r := NewRedisProxies(RedisProxyConfig{RefuseNewNodes: true})
	defer r.Close()
	if err := r.Connect(t.Context(), newEcho(t).Addr()); err != nil {
		t.Fatal(err)
	}
	told := announce(r, newEcho(t).Addr())
	if err := r.Err(); err != nil {
		t.Errorf("before any client came: %v", err)
	}
	if echoesAt(told) || !strings.Contains(fmt.Sprint(r.Err()), "was not there when the run began") {
		t.Errorf("it was reached, or reported as %v", r.Err())
	}
}

func TestADeadNodesProxyRefusesUntilItIsBack(t *testing.T) {
	server := newEcho(t)
	front := proxyRedis(t, "", server.Addr()).Redis[0].Proxy.Addr()
	revive := server.Cut()
	waitUntil(t, "the proxy refuses", func() bool { return isRefused(front) })
	if err := revive(); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "the proxy serves", func() bool { return echoesAt(front) })
}

func TestAServiceThatGoesAroundTheProxiesIsCaught(t *testing.T) {
	server := newEcho(t)
	server.dial(t)
	peers := func(addrs ...string) func(context.Context) ([]string, error) {
		return func(context.Context) ([]string, error) { return addrs, nil }
	}
	for name, c := range map[string]struct {
		arrange func(*Targets, *usage.Tracker)
		want    string
	}{
		"a single Redis that it also uses directly": {func(t *Targets, _ *usage.Tracker) {
			t.ServicePeers = peers(server.Addr())
		}, ""},
		"a Sentinel's client that keeps to the proxies": {func(t *Targets, seen *usage.Tracker) {
			seen.RecordSentinel()
			t.ServicePeers = peers(t.Redis[0].Proxy.Addr())
		}, ""},
		"one that found another Sentinel": {func(t *Targets, seen *usage.Tracker) {
			seen.RecordSentinel()
			t.ServicePeers = peers(server.Addr())
		}, "past its proxy"},
		"one that cannot be seen, and never comes back": {func(_ *Targets, seen *usage.Tracker) {
			seen.RecordSentinel()
		}, "may have gone around"},
		"a Cluster's client that follows no redirect": {func(_ *Targets, seen *usage.Tracker) {
			seen.RecordRedirect()
		}, "one node of a Redis Cluster"},
		"one that learnt the nodes elsewhere, or under TLS": {func(t *Targets, _ *usage.Tracker) {
			t.RedisProxies.ExpectCluster([]string{server.Addr(), "node.test:1"})
		}, "one node of a Redis Cluster"},
	} {
		targets := proxyRedis(t, "", server.Addr())
		entry := targets.Redis[0]
		if !echoesAt(entry.Proxy.Addr()) {
			t.Fatal("the proxy does not serve")
		}
		entry.usage.Record(usage.Work)
		c.arrange(targets, entry.usage)

		ended, cancel := context.WithCancel(t.Context())
		cancel() // as for a fault that lasts until the run ends
		fc := faultContext{Step: settings.Must[Step]("{at: 0s, kind: redis_down}"), targets: targets}
		stop, check := fc.watchForBypass(ended)
		stop()
		err := errors.Join(fc.checkHit(), check())
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestANamedProxyTakesItsOwnFaultsAndNeedsTraffic(t *testing.T) {
	route := func(name string) NamedRoute {
		free := must(proxy.ListenFree())
		defer free.Close()
		return NamedRoute{name, Route{Listen: free.Addr().String(), Upstream: newEcho(t).Addr()}}
	}
	proxies, targets := Proxies{Others: []NamedRoute{route("payments"), route("mail")}}, &Targets{}
	defer must(proxies.Start(targets))()
	payments, mail := proxies.Others[0].Listen, proxies.Others[1].Listen

	undo := (&echo{targets: targets}).apply(t, "kind: down, proxy: payments")
	if !isRefused(payments) || isRefused(mail) {
		t.Error("the fault did not hit payments alone")
	}
	undo()
	fault := faultContext{Step: settings.Must[Step]("{at: 0s, kind: down, proxy: payments}"), targets: targets}
	if err := fault.checkHit(); !strings.Contains(fmt.Sprint(err), "carried no traffic") {
		t.Errorf("an idle proxy gave %v", err)
	}
	waitUntil(t, "steady traffic counts", func() bool { return echoesAt(payments) && fault.checkHit() == nil })

	fault.Proxy = "paymnts"
	if err := fault.CheckSupported(proxies.Abilities()); !strings.Contains(fmt.Sprint(err), `did you mean "payments"`) {
		t.Errorf("a typo gave %v", err)
	}
}
