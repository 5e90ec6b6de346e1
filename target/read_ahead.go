package target

import (
	"context"
	"runtime"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// readAhead keeps this machine's CPU from being what limits a service whose
// every read goes to Redis. Parking and waking a goroutine for each lookup
// costs more than the lookup, so when calls pile up, one goroutine makes the
// lookups of many in one pipeline. Nothing else changes: each call takes up a
// worker from then until its answer, and Redis sees the same commands.
type readAhead[T any] struct {
	replied   fifo.Queue[job[T]]
	pipelines int // under way
}

// A job is a call and, if it was read ahead, Redis's reply and the path that asked.
type job[T any] struct {
	Call[T]
	path  *path
	reply *redis.StringCmd
}

const leastAhead, mostAhead = 32, 256

// startsAtRedis reports whether a read's first step is a pipelined GET from one server.
func (p *path) startsAtRedis() bool {
	client := &p.cache.redis
	return len(p.aroundRequest) == 0 && client.guard == nil && client.single != nil && client.pipelines != nil
}

// readAhead is called with the pool locked. It reports whether it unlocked it
// meanwhile, after which the worker must look for work afresh.
func (p *workerPool[T]) readAhead(w *worker) bool {
	s := p.server.service
	if p.queue.Len() < leastAhead || p.ahead.pipelines+batchesAtOnce >= s.config.Service.Redis.PoolSize {
		return false
	}
	path := s.path(p.instance)
	if path == nil || !path.startsAtRedis() {
		return false
	}
	n := min(p.queue.Len(), p.workers-p.busy, mostAhead)
	if n < leastAhead {
		// Workers that each took the next call as they finished would never be
		// free together. So each first lets those that are ready finish, once.
		if w.yielded = !w.yielded; !w.yielded {
			return false
		}
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
		return true
	}
	jobs := make([]job[T], n)
	for i := range jobs {
		jobs[i] = job[T]{Call: p.queue.Pop(), path: path}
	}
	p.busy += n
	p.ahead.pipelines++
	p.unlockAndWake()

	ctx, pipe := context.Background(), path.cache.redis.single.Pipeline()
	for i, j := range jobs {
		if !j.Write {
			jobs[i].reply = pipe.Get(ctx, path.key(j.ID))
		}
	}
	_, _ = pipe.Exec(ctx) // each reply holds its own error

	p.mu.Lock()
	p.ahead.pipelines--
	for _, j := range jobs {
		p.ahead.replied.Push(j)
	}
	return true
}
