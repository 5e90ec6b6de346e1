package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// A batcher joins the commands that concurrent callers send to one Redis node into pipelines. A round trip for
// each would cost more in system calls than all the rest of a request. go-redis's AutoPipeline does the same
// job, but wakes its flushing goroutine for each command, which makes a hit cost about a third more CPU.
//
// The first caller to find no batch open starts one and leads it: it waits for others to join, takes a
// connection, runs the pipeline and wakes them all. The wait is that of Nagle's algorithm. An idle node gets
// the command at once. Otherwise the batch goes when it has batchSize commands, when the node falls idle,
// or after a delay. So batches grow with the load, and the cost of each command falls.
//
// Invariants:
//   - Only the open batch is added to, under mu. Its leader closes it before sending it.
//   - A batch stays open while it waits for a connection. A silent Redis thus fails a command after about
//     two timeouts, its predecessor's and its own, however many are waiting.
//   - Batches overtake each other. That is safe because a caller waits for one reply before it sends more.
//   - Each command has its reply or an error before done is closed.
type batcher struct {
	node      *redis.Client
	inFlight  chan struct{} // a semaphore of connections
	roundTrip atomic.Int64  // of the last batch, as a time.Duration

	mu   sync.Mutex
	open *batch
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
	// concurrentBatches is how many of its pool's connections a batcher uses. With
	// one, Redis and the workers would each idle while the other works.
	concurrentBatches = 8
	// Between these bounds the delay spreads the batches evenly over a round trip. Without
	// that a distant Redis would get them all at once, and then none until they returned.
	minBatchDelay, maxBatchDelay = 200 * time.Microsecond, 2 * time.Millisecond
)

func newBatcher(node *redis.Client) *batcher {
	return &batcher{node: node, inFlight: make(chan struct{}, min(node.Options().PoolSize, concurrentBatches))}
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
	joined = b.open
	joined.cmds = append(joined.cmds, cmd)
	joined.bytes += size
	if joined.bytes >= maxBatchBytes {
		b.flushOpen()
		b.open = nil
	} else if len(joined.cmds) == batchSize || len(b.inFlight) == 0 {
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

// lead waits for a batch to fill, and sends it.
func (b *batcher) lead(own *batch) {
	delay := time.Duration(b.roundTrip.Load()) / concurrentBatches
	select {
	case <-own.flush:
	case <-time.After(min(max(delay, minBatchDelay), maxBatchDelay)):
	}
	b.inFlight <- struct{}{}
	b.mu.Lock()
	if b.open == own {
		b.open = nil
	}
	b.mu.Unlock()

	began, pipe := time.Now(), b.node.Pipeline()
	_ = pipe.BatchProcess(context.Background(), own.cmds...) // only queues them
	_, _ = pipe.Exec(context.Background())                   // each command holds its own error
	b.roundTrip.Store(int64(time.Since(began)))
	close(own.done)

	b.mu.Lock()
	defer b.mu.Unlock()
	<-b.inFlight
	if len(b.inFlight) == 0 {
		b.flushOpen()
	}
}
