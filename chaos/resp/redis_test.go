package resp

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// startRedis returns a client that goes straight to a new server.
func startRedis(t *testing.T) *redis.Client {
	testenv.Need(t, "redis-server")
	listener := testenv.Must(proxy.ListenFree())
	addr := listener.Addr().String()
	listener.Close()
	_, port, _ := net.SplitHostPort(addr)
	server := exec.CommandContext(t.Context(), "redis-server", "--bind", "127.0.0.1", "--port", port,
		"--save", "", "--dir", t.TempDir(), "--repl-diskless-sync-delay", "0")
	testenv.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test kills it
	await(t, "Redis", func() bool {
		_, err := Do(t.Context(), addr, "PING")
		return err == nil
	})
	return connect(t, addr, 2)
}

func connect(t *testing.T, addr string, protocol int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Protocol: protocol, MaxRetries: -1, ReadTimeout: time.Minute})
	t.Cleanup(func() { client.Close() })
	return client
}

// A proxiedRedis is a real server, and a client that reaches it through an observing proxy.
type proxiedRedis struct {
	Config
	client, direct *redis.Client
}

func inBothProtocols(t *testing.T, ttlScale float64, test func(*testing.T, proxiedRedis)) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			r := proxiedRedis{Config: Config{Keys: keystats.New(), Faults: new(Faults), TTLScale: ttlScale}}
			r.direct = startRedis(t)
			front := testenv.Must(proxy.Start(proxy.Config{Upstream: r.direct.Options().Addr, NewObserver: r.NewObserver}))
			defer front.Close()
			r.client = connect(t, front.Addr(), protocol)
			test(t, r)
			expect(t, "unreadable", r.Keys.Unreadable(), "")
		})
	}
}

func TestCountsEqualThoseOfRedis(t *testing.T) {
	inBothProtocols(t, 0, func(t *testing.T, r proxiedRedis) {
		ctx := t.Context()
		for round := range 20 {
			pipeline := r.client.Pipeline()
			if round%2 == 0 {
				pipeline = r.client.TxPipeline()
			}
			for i := range 50 {
				page, profile := fmt.Sprint("page:", i*round%300), fmt.Sprint("profile:", i*round%200)
				pipeline.Get(ctx, page)
				pipeline.MGet(ctx, page, fmt.Sprint("page:", i))
				pipeline.HGetAll(ctx, profile)
				pipeline.HMGet(ctx, profile, "name", "absent")
				pipeline.Set(ctx, page, strings.Repeat("\r\n$", i*i), time.Hour)
				pipeline.HSet(ctx, profile, "name", "x")
			}
			if _, err := pipeline.Exec(ctx); !errors.Is(err, redis.Nil) {
				testenv.NoError(t, err)
			}
		}
		counts, server := r.Keys.Counts(), ParseInfo(r.direct.Info(ctx, "stats").Val())
		expect(t, "hits", float64(counts[record.RedisHits]), server.Number("keyspace_hits"))
		expect(t, "misses", float64(counts[record.RedisMisses]), server.Number("keyspace_misses"))
		expect(t, "lookups", counts[record.RedisHits]+counts[record.RedisMisses], 20*50*5)
	})
}

func TestBlockingCommandsPubSubAndMonitorPassThrough(t *testing.T) {
	inBothProtocols(t, 0, func(t *testing.T, r proxiedRedis) {
		ctx := t.Context()
		monitor := testenv.Must(net.Dial("tcp", r.client.Options().Addr))
		defer monitor.Close()
		testenv.Must(monitor.Write([]byte("MONITOR\r\n")))
		var monitored []byte
		awaitMonitor := func(text string) {
			for buffer := make([]byte, 4096); !strings.Contains(string(monitored), text); {
				monitored = append(monitored, buffer[:testenv.Must(monitor.Read(buffer))]...)
			}
		}
		awaitMonitor("+OK")

		popped := make(chan []string)
		go func() { popped <- r.client.BLPop(ctx, 0, "jobs").Val() }()
		awaitMonitor(`"blpop"`)
		testenv.NoError(t, r.client.LPush(ctx, "jobs", "one").Err())
		expect(t, "popped", fmt.Sprint(<-popped), "[jobs one]")

		subscription := r.client.Subscribe(ctx, "a", "b")
		defer subscription.Close()
		await(t, "the subscription", func() bool { return r.client.Publish(ctx, "b", "news").Val() == 1 })
		expect(t, "message", testenv.Must(subscription.ReceiveMessage(ctx)).Payload, "news")

		err := r.client.Watch(ctx, func(tx *redis.Tx) error {
			r.direct.Set(ctx, "page:1", "changed", 0)
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Get(ctx, "page:1").Err() })
			return err
		}, "page:1")
		expect(t, "a spoilt WATCH", errors.Is(err, redis.TxFailedErr), true)
		expect(t, "value", r.client.Get(ctx, "page:1").Val(), "changed")
		expect(t, "hits", r.Keys.Counts()[record.RedisHits], 1)
	})
}

func TestReplicationPassesThrough(t *testing.T) {
	inBothProtocols(t, 0.5, func(t *testing.T, r proxiedRedis) {
		ctx, replica := t.Context(), startRedis(t)
		host, port, _ := net.SplitHostPort(r.client.Options().Addr)
		testenv.NoError(t, replica.Do(ctx, "REPLICAOF", host, port).Err())
		for _, key := range []string{"in the dump", "in the stream"} {
			testenv.NoError(t, r.client.Set(ctx, key, "x", 0).Err())
			await(t, key, func() bool { return replica.Get(ctx, key).Val() == "x" })
		}
	})
}

func TestFaultsOnARealRedis(t *testing.T) {
	inBothProtocols(t, 0.01, func(t *testing.T, r proxiedRedis) {
		ctx := t.Context()
		testenv.NoError(t, r.client.Set(ctx, "page:1", "old", 10*time.Hour).Err())
		stored, told := r.direct.TTL(ctx, "page:1").Val(), r.client.TTL(ctx, "page:1").Val()
		if stored > 6*time.Minute || stored < 5*time.Minute || told > 10*time.Hour || told < 8*time.Hour {
			t.Errorf("Redis has a TTL of %s, and the client is told %s", stored, told)
		}

		undo := r.Faults.AddMiss(&Miss{Share: 1})
		expect(t, "a miss", errors.Is(r.client.Get(ctx, "page:1").Err(), redis.Nil), true)
		undo()

		line, scope := CompleteError("OOM")
		undo = r.Faults.AddRefusal(&Refusal{Error: line, Scope: scope, Share: 1})
		expect(t, "the error", fmt.Sprint(r.client.Set(ctx, "page:1", "new", time.Hour).Err()), line)
		_, err := r.client.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.Del(ctx, "page:1")
			return p.Set(ctx, "page:2", "new", 0).Err()
		})
		expect(t, "the transaction fails", err != nil, true)
		undo()
		expect(t, "what is stored", fmt.Sprint(r.client.MGet(ctx, "page:1", "page:2").Val()), "[old <nil>]")
	})
}
