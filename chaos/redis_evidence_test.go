package chaos

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/settings"
)

// observe returns the observer of one connection to a node, and gives the node a new Tracker.
func observe(r *RedisProxies, n *Node) proxy.Observer {
	return r.observers(n, "node.test:1")(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
}

func TestAHealthChecksLookupsAndTTLsAreNoEvidence(t *testing.T) {
	r := NewRedisProxies(RedisProxyConfig{Keys: keystats.New(), TTLScale: 0.5})
	observer := observe(r, &Node{})
	defer observer.Close()
	observer.Request([]byte(command("SETEX", "health", "9", "1") + command("GET", "health") + command("SET", "a", "1")))
	if _, err := r.ScaledTTLs(); err == nil || r.CheckLookups() == nil {
		t.Errorf("a health check gave %v and %v", err, r.CheckLookups())
	}
	observer.Request([]byte(command("GET", "page") + command("SETEX", "page", "9", "1")))
	if scaled, err := r.ScaledTTLs(); scaled != 2 || errors.Join(err, r.CheckLookups()) != nil {
		t.Errorf("a page gave %d TTLs, %v and %v", scaled, err, r.CheckLookups())
	}
}

func TestOnlyASentinelsMessagesAreRewritten(t *testing.T) {
	const server = "data.test:1" // no client connects, so no node is dialled
	r := NewRedisProxies(RedisProxyConfig{Keys: keystats.New(), RewriteAddresses: true})
	defer r.Close()
	node, sentinel := &Node{Name: "data"}, &Node{Name: "sentinel"}
	if err := errors.Join(r.Add(node, server, false), r.Add(sentinel, "node.test:1", false)); err != nil {
		t.Fatal(err)
	}
	message := command("message", "-100200", "master bedroom data.test 1")
	isRewritten := func(work usage.Purpose) bool {
		observer := observe(r, node)
		defer observer.Close()
		node.usage.Record(work)
		observer.Request([]byte(command("SUBSCRIBE", "-100200")))
		return string(observer.Reply([]byte(message))) != message
	}
	if isRewritten(usage.Upkeep) {
		t.Error("a plain Redis's message was rewritten")
	}
	sentinel.usage.RecordSentinel()
	if !isRewritten(usage.Upkeep) || isRewritten(usage.Work) {
		t.Error("beside a Sentinel, only a node with no data should have its messages rewritten")
	}
}

func TestADelayedAnswerIsNoSecondRequest(t *testing.T) {
	for name, want := range map[string]bool{"health checks": false, "a stream": true} {
		synctest.Test(t, func(t *testing.T) {
			observer := &opaqueObserver{tracker: usage.NewTracker()}
			for range 20 {
				if name == "a stream" {
					observer.Reply([]byte("news"))
				} else {
					observer.Request([]byte("well?"))
				}
				time.Sleep(300 * time.Millisecond)
				observer.Reply([]byte("we"))
				time.Sleep(150 * time.Millisecond)
				observer.Reply([]byte("ll"))
				time.Sleep(150 * time.Millisecond)
			}
			if got := observer.tracker.HasWork(); got != want {
				t.Errorf("%s counted as work: %v", name, got)
			}
		})
	}
}

// A namedPrimary is Sentinels that always give this answer.
type namedPrimary string

func (p namedPrimary) Primary(context.Context) (string, error) { return string(p), nil }
func (namedPrimary) Failover(context.Context) error            { return errors.ErrUnsupported }

func TestAPrimaryIsReplacedOnceTheServiceUsesItsSuccessor(t *testing.T) {
	first, second := &Node{Name: "primary", usage: usage.NewTracker()}, &Node{Name: "replica", usage: usage.NewTracker()}
	targets := &Targets{Redis: []*Node{first, second}}
	succession := NewSuccession(targets)
	expectReplaced := func(primary string, want *Node) {
		t.Helper()
		targets.Sentinel = namedPrimary(primary)
		succession.Update(t.Context())
		for _, n := range targets.Redis {
			if got := succession.IsReplaced(n); got != (n == want) {
				t.Errorf("while %s leads, %s is replaced: %v", primary, n.Name, got)
			}
		}
	}
	first.usage.Record(usage.Work)
	expectReplaced("primary", nil)
	expectReplaced("replica", nil)
	second.usage.Record(usage.Work)
	expectReplaced("replica", first)
	expectReplaced("primary", second)
}

func TestAServerFaultOnAShardWithNoneOfTheKeysIsNoEvidence(t *testing.T) {
	targets := &Targets{}
	for _, name := range []string{"shard-1", "shard-2", "replica-1", "replica-2"} {
		targets.Redis = append(targets.Redis, &Node{Name: name, Proxy: &proxy.Proxy{}, usage: usage.NewTracker()})
	}
	targets.Redis[3].usage.Record(usage.Work)
	for step, counts := range map[string]bool{
		"redis_kill": false, "redis_failover": false, "flush, node: shard-1": false,
		"flush": true, "redis_down": true, "redis_kill, node: shard-2": true, "redis_kill, node: replica-1": true,
	} {
		fc := faultContext{Step: settings.Must[Step]("{at: 0s, kind: " + step + "}"), targets: targets}
		if err := fc.checkHit(); (err == nil) != counts {
			t.Errorf("%s: got %v", step, err)
		}
	}
}
