package cache

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// A slowNode takes the place of a client's connections: each pipeline takes a round trip and reaches no server.
type slowNode struct {
	redialHook // for the hooks that do not matter here
	roundTrip  time.Duration
	start      time.Time

	mu        sync.Mutex
	pipelines []sentPipeline
}

type sentPipeline struct {
	at       time.Duration
	commands int
}

func (n *slowNode) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(_ context.Context, cmds []redis.Cmder) error {
		n.mu.Lock()
		n.pipelines = append(n.pipelines, sentPipeline{time.Since(n.start), len(cmds)})
		n.mu.Unlock()
		time.Sleep(n.roundTrip)
		return nil
	}
}

func TestWhenABatchIsSent(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		roundTrip             time.Duration
		poolSize, sets, bytes int
		want                  []sentPipeline
	}{
		"at once to an idle node":  {ms, 8, 1, 1, []sentPipeline{{0, 1}}},
		"after the delay":          {ms, 8, 11, 1, []sentPipeline{{0, 1}, {minBatchDelay, 10}}},
		"when the node falls idle": {ms / 10, 8, 11, 1, []sentPipeline{{0, 1}, {ms / 10, 10}}},
		"when it is full":          {ms, 8, 1 + batchSize, 1, []sentPipeline{{0, 1}, {0, batchSize}}},
		"when its values are big":  {ms, 8, 5, maxBatchBytes / 2, []sentPipeline{{0, 1}, {0, 2}, {0, 2}}},
		"whole, after a wait":      {ms, 1, 501, 1, []sentPipeline{{0, 1}, {ms, 500}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0", PoolSize: c.poolSize})
			defer client.Close()
			node := &slowNode{roundTrip: c.roundTrip, start: time.Now()}
			client.AddHook(node)
			b := newBatcher(client)
			var callers sync.WaitGroup
			for range c.sets {
				callers.Go(func() { must(t, b.do(keyValue{key: "k", value: make([]byte, c.bytes)}.setCommand())) })
				synctest.Wait()
			}
			callers.Wait()
			if !slices.Equal(node.pipelines, c.want) {
				t.Errorf("%s: sent %v, want %v", name, node.pipelines, c.want)
			}
		})
	}
}

func TestANodeThatFallsSilentDelaysNoCommandByMuchMoreThanItsRoundTrip(t *testing.T) {
	const roundTrip = 200 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0", PoolSize: 64})
		defer client.Close()
		client.AddHook(&slowNode{roundTrip: roundTrip, start: time.Now()})
		b := newBatcher(client)
		var callers sync.WaitGroup
		for range 5000 {
			time.Sleep(200 * time.Microsecond)
			callers.Go(func() {
				began := time.Now()
				must(t, b.do(redis.NewStringCmd(t.Context(), "get", "k")))
				if took := time.Since(began); took > roundTrip+roundTrip/batchesPerRoundTrip {
					t.Errorf("a command took %v", took)
				}
			})
		}
		callers.Wait()
	})
}

// A GET left with neither a value nor an error would be taken for a miss.
func TestEveryCommandOfABatchLearnsOfARefusedHandshake(t *testing.T) {
	server := miniredis.RunT(t)
	server.RequireAuth("right")
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), Password: "wrong", MaxRetries: -1})
	defer client.Close()
	b := newBatcher(client)
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			err := b.do(redis.NewStringCmd(t.Context(), "get", "k"))
			if err == nil || errors.Is(err, redis.Nil) || !strings.Contains(err.Error(), "WRONGPASS") {
				t.Errorf("got %v, want the refusal", err)
			}
		})
	}
	callers.Wait()
}
