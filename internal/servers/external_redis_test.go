package servers

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

func TestAUsersRedisKeepsItsOwnKeys(t *testing.T) {
	inModes(t, func(t *testing.T, topology string) {
		theirs, ctx := newRedis(t, spec.Local, "down_after: 10s, topology: "+topology), t.Context()
		direct, address := connect(t, theirs.Direct()), theirs.url
		if topology == spec.Cluster {
			address, _, _ = strings.Cut(address, "?") // one node is enough to find the rest
		}
		fill(t, direct, 50)

		// As a pattern, this prefix would match their keys too.
		const prefix = "dr[i]l*:"
		r := must(StartRedis(ctx, address, spec.Redis{}, prefix))
		var decoded endpoint.Redis
		check(t, json.Unmarshal(must(json.Marshal(r.Endpoint())), &decoded))
		client := connect(t, decoded)
		for i := range 50 {
			check(t, client.Set(ctx, prefix+key(i), 1, 0).Err())
		}
		if len(r.nodes) != len(theirs.nodes) {
			t.Errorf("%d proxies for %d nodes", len(r.nodes), len(theirs.nodes))
		}
		undo := startFault(t, NewTargets(r, nil), "redis_down")
		eventually(t, "no key is reached", func() bool {
			_, failed := countKeys(ctx, client, 6)
			return failed == 6
		})
		undo()
		check(t, r.Close())
		for i := range 50 {
			if direct.Exists(ctx, prefix+key(i)).Val() != 0 || direct.Exists(ctx, key(i)).Val() != 1 {
				t.Fatalf("key %d: ours is left, or theirs is gone", i)
			}
		}

		own := must(external.DialRedis(ctx, strings.TrimPrefix(address, "redis://")))
		defer own.Close()
		if existed := must(own.Expire(ctx, own.Database(), []string{key(0), key(1), "drill:*"}, nil)); existed != 2 {
			t.Errorf("%d keys existed, want 2", existed)
		}
		eventually(t, "two keys are gone", answers(t, direct, 50, 48))
		check(t, theirs.Sync(ctx))
		before := reading(t, own.Stats).Counts
		for i := range 50 {
			direct.Get(ctx, key(i))
		}
		after := reading(t, own.Stats).Counts
		hits := after[record.RedisHits] - before[record.RedisHits]
		misses := after[record.RedisMisses] - before[record.RedisMisses]
		if hits != 48 || misses != 2 {
			t.Errorf("%d hits and %d misses, want 48 and 2", hits, misses)
		}
		stats := nodeClient(t, theirs, 0).Info(ctx, "commandstats").Val()
		if strings.Contains(stats, "cmdstat_keys") || strings.Contains(stats, "cmdstat_flush") {
			t.Errorf("a forbidden command ran:\n%s", stats)
		}
	}, spec.Single, spec.Sentinel, spec.Cluster)
}

func TestAUserWhoIsDeniedINFOGetsNoFigures(t *testing.T) {
	theirs := newRedis(t, spec.Local, "")
	admin := nodeClient(t, theirs, 0)
	check(t, admin.ACLSetUser(t.Context(), "app", "on", ">"+testPassword, "~drill:*", "+@all", "-@dangerous").Err())
	r := newRedis(t, strings.Replace(theirs.url, "://", "://app:"+testPassword+"@", 1), "")
	fill(t, connect(t, r.Endpoint()), 10)
	if s := r.Stats(t.Context()); s.Counts != nil {
		t.Errorf("got %v", s)
	}
}

func TestTLSAndAPasswordThroughTheProxy(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // only for its certificate
	issuer.Close()
	theirs := must(miniredis.RunTLS(&tls.Config{Certificates: issuer.TLS.Certificates}))
	defer theirs.Close()
	theirs.RequireAuth("p@ss/word")
	start := func(password, options string) (*Redis, error) {
		return StartRedis(t.Context(), "rediss://:"+password+"@"+theirs.Addr()+options, spec.Redis{}, "drill:")
	}

	_, err := start(testPassword, "")
	wantError(t, err, "certificate")
	_, err = start(testPassword, "?skip_verify=true")
	wantError(t, err, "WRONGPASS")
	r := must(start("p%40ss%2Fword", "?skip_verify=true"))
	defer r.Close()
	err = connect(t, r.Endpoint()).Get(t.Context(), key(0)).Err()
	if !errors.Is(err, redis.Nil) || !r.nodes[0].Proxy.Carried() {
		t.Errorf("got %v; through the proxy: %t", err, r.nodes[0].Proxy.Carried())
	}
}
