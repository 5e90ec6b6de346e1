package cache

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// A batcher joins the commands that concurrent callers send to one Redis node into pipelines. A round trip for
// each would cost more in system calls than all the rest of a request. go-redis's AutoPipeline does the same
// job, but wakes its flushing goroutine for each command, which lowers the highest rate that a core can hold.
//
// The first caller to find no batch open starts one and leads it: it waits for others to join, takes a
// connection, runs the pipeline and wakes them all. The wait is that of Nagle's algorithm. An idle node gets
// the command at once. Otherwise the batch goes when it has batchSize commands, when the node falls idle,
// or after a delay. So batches grow with the load, and the cost of each command falls.
//
// Invariants:
//   - Only the open batch is added to, under mu. Its leader closes it before sending it.
//   - A batch stays open while it waits for a connection. Even with every connection taken, a silent Redis
//     thus fails a command within about two timeouts, its predecessor's and its own, however many are waiting.
//   - Batches overtake each other. That is safe because a caller waits for one reply before it sends more.
//   - Each command has its reply or an error before done is closed.
type batcher struct {
	node     *redis.Client
	inFlight chan struct{} // a semaphore of the pool's connections

	mu          sync.Mutex
	open        *batch
	roundTrip   time.Duration // of the last batch
	silentSince time.Time     // when the node last answered, or else stopped being idle
}

type batch struct {
	cmds  []redis.Cmder
	bytes int64         // of their arguments
	flush chan struct{} // tells the leader to stop waiting for more
	done  chan struct{}
}

const (
	// batchSize is how many commands make a batch go without waiting for more.
	batchSize = 128
	// maxBatchBytes closes a batch of large values, all of which must be written within one timeout.
	maxBatchBytes = 128 << 10
	// batchesPerRoundTrip is how many batches that are not full go out in one round trip.
	// With one, Redis and the workers would each idle while the other works.
	batchesPerRoundTrip = 8
	// minBatchDelay is the least time that a batch waits for more commands while its node is busy.
	minBatchDelay = 200 * time.Microsecond
)

func newBatcher(node *redis.Client) *batcher {
	return &batcher{node: node, inFlight: make(chan struct{}, node.Options().PoolSize)}
}

// do sends a command and waits for its reply.
func (b *batcher) do(cmd redis.Cmder) error {
	joined, isLeader := b.join(cmd)
	if isLeader {
		b.lead(joined)
	} else {
		<-joined.done
	}
	return cmd.Err()
}

// join adds a command to the open batch, or opens one.
func (b *batcher) join(cmd redis.Cmder) (joined *batch, isLeader bool) {
	size := argumentBytes(cmd)
	b.mu.Lock()
	defer b.mu.Unlock()
	isLeader = b.open == nil
	if isLeader {
		b.open = &batch{cmds: make([]redis.Cmder, 0, batchSize), flush: make(chan struct{}, 1), done: make(chan struct{})}
	}
	isIdle := len(b.inFlight) == 0
	if isIdle {
		b.silentSince = time.Now()
	}
	joined = b.open
	joined.cmds = append(joined.cmds, cmd)
	joined.bytes += size
	if joined.bytes >= maxBatchBytes {
		b.flushOpen()
		b.open = nil
	} else if len(joined.cmds) == batchSize || isIdle {
		b.flushOpen()
	}
	return joined, isLeader
}

// flushOpen ends the open batch's wait for more commands. It needs mu.
func (b *batcher) flushOpen() {
	if b.open != nil && len(b.open.flush) == 0 {
		b.open.flush <- struct{}{}
	}
}

// delay is how long a batch may wait for more commands. It spreads the batches evenly over a round trip.
// Otherwise a slow Redis would get them all at once, and later commands would wait a whole round trip for a
// connection. A node that has just fallen silent has a round trip at least as long as its silence.
func (b *batcher) delay() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	roundTrip := max(b.roundTrip, time.Since(b.silentSince))
	batches := min(batchesPerRoundTrip, cap(b.inFlight))
	return max(roundTrip/time.Duration(batches), minBatchDelay)
}

// lead waits for a batch to fill, and sends it.
func (b *batcher) lead(own *batch) {
	select {
	case <-own.flush:
	case <-time.After(b.delay()):
	}
	b.inFlight <- struct{}{}
	began := time.Now()
	b.mu.Lock()
	if b.open == own {
		b.open = nil
	}
	b.mu.Unlock()

	pipe := b.node.Pipeline()
	_ = pipe.BatchProcess(context.Background(), own.cmds...) // only queues them
	_, _ = pipe.Exec(context.Background())                   // each command holds its own error
	close(own.done)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.silentSince = time.Now()
	b.roundTrip = b.silentSince.Sub(began)
	<-b.inFlight
	if len(b.inFlight) == 0 {
		b.flushOpen()
	}
}
