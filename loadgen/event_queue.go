package loadgen

import (
	"sync"
	"sync/atomic"
	"time"
)

// An offer is the pacer handing an attempt to the driver.
type offer struct {
	at, now      time.Duration // when the request was scheduled, and when it was handed out
	stream       int32
	write, retry bool
}

// skipped counts the requests of one stream and interval that the pacer never handed out.
type skipped struct {
	stream           int
	at               time.Duration // of the first of them
	requests, writes int64
}

// An event is something that a driver reported about a request.
type event struct {
	at, now time.Duration // when the request was scheduled, and when this happened
	result  Result
	stream  int32
	kind    eventKind
}

type eventKind uint8

const (
	ended        eventKind = iota // the request has its result
	superseded                    // an attempt ended, but a retry decides the request
	resent                        // on another connection, as the same attempt
	waited                        // for a connection
	retryRefused                  // by the budget
)

// An eventQueue carries offers and events to the recorder. Each list is double-buffered: senders append to one slice
// while the recorder reads the other, so a lock is held only to append or to swap.
//
// Each processor keeps to one shard for its events, or the shard's memory would move between cores with every event.
// It moves to another shard when its own is taken. With a single lock, descheduling the thread that holds it
// would park thousands of a service's goroutines behind it.
type eventQueue struct {
	shards [16]eventShard
	// lastUsed holds each processor's *eventShard, since a Pool keeps its items by processor.
	lastUsed sync.Pool
	closed   atomic.Bool

	mu        sync.Mutex
	posted    pacerOutput // guarded by mu
	collected pacerOutput // the recorder's
}

type eventShard struct {
	mu        sync.Mutex
	posted    []event  // guarded by mu
	collected []event  // the recorder's
	_         [72]byte // keeps shards on cache lines of their own
}

// pacerOutput is what the pacer has done between two collections.
type pacerOutput struct {
	offers     []offer
	skipped    []skipped
	pacedUntil time.Duration // every request before it has been offered or skipped
}

func (q *eventQueue) post(e *event) {
	if q.closed.Load() {
		return
	}
	shard := q.lockShard()
	shard.posted = append(shard.posted, *e)
	shard.mu.Unlock()
}

// lockShard locks the shard that this processor used last, or else another.
func (q *eventQueue) lockShard() *eventShard {
	shard, known := q.lastUsed.Get().(*eventShard)
	if !known || !shard.mu.TryLock() {
		shard = q.lockFreeShard()
	}
	q.lastUsed.Put(shard)
	return shard
}

// lockFreeShard locks the first shard that is free, or else waits for the last.
func (q *eventQueue) lockFreeShard() *eventShard {
	for i := range q.shards {
		if q.shards[i].mu.TryLock() {
			return &q.shards[i]
		}
	}
	last := &q.shards[len(q.shards)-1]
	last.mu.Lock()
	return last
}

func (q *eventQueue) postOffers(offers []offer, pacedUntil time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.posted.offers = append(q.posted.offers, offers...)
	q.posted.pacedUntil = pacedUntil
}

func (q *eventQueue) postSkipped(s skipped) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.posted.skipped = append(q.posted.skipped, s)
}

// collect takes all that has been posted, and returns the instant before which every request has now been collected.
// Events are taken before offers, so that no result is collected without its request.
func (q *eventQueue) collect() (pacedUntil time.Duration) {
	for i := range q.shards {
		shard := &q.shards[i]
		shard.mu.Lock()
		shard.collected, shard.posted = shard.posted, shard.collected[:0]
		shard.mu.Unlock()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	emptied := pacerOutput{offers: q.collected.offers[:0], pacedUntil: q.posted.pacedUntil}
	q.collected, q.posted = q.posted, emptied
	return q.collected.pacedUntil
}

// deliver gives the recorder what was last collected.
func (q *eventQueue) deliver(r *recorder) {
	for _, s := range q.collected.skipped {
		r.addSkipped(s)
	}
	for i := range q.collected.offers {
		r.addOffer(&q.collected.offers[i])
	}
	for i := range q.shards {
		events := q.shards[i].collected
		for j := range events {
			r.addEvent(&events[j])
		}
	}
}
