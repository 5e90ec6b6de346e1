package resp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// Why traffic could not be read. Each completes "The traffic to Redis ...".
const (
	reasonTLS = "is encrypted; give the service a plain redis:// address for the proxy, " +
		"and set proxies.redis.upstream to the rediss:// one"
	reasonNotRESP  = "is not in the Redis protocol; check that proxies.redis.upstream is a Redis"
	reasonUnpaired = "has replies that cannot be paired with commands; " +
		"metrics.redis reads the server's own counters instead"
	reasonBacklog = "has too many commands waiting on one connection; " +
		"metrics.redis reads the server's own counters instead"
)

// connections numbers the observers.
var connections atomic.Uint64

// An observer follows one connection. See the package's comment for its design.
type observer struct {
	Config
	began  time.Time
	report func(*keystats.Batch) // Keys.Observe, or nil

	mu       sync.Mutex
	now      time.Duration // since began, when the present chunk came
	request  requestState
	reply    replyState
	waiting  queue // commands that have no reply yet
	queued   queue // commands that were answered with QUEUED, and wait for EXEC
	batch    keystats.Batch
	watchdog *time.Timer // nil unless it is set; see overdue.go
	timedOut bool        // the client hung up while it waited, so it waits no longer

	// What the server has confirmed of the connection's state.
	database      int
	resp3         bool
	inMulti       bool
	monitoring    bool
	subscriptions subscriptions
	unblocked     time.Duration // when the last blocking command was answered
}

// Request implements proxy.Observer.
func (o *observer) Request(chunk []byte) []byte {
	forward, waits := o.readChunk(chunk)
	for _, wait := range waits {
		wait()
	}
	return forward
}

// readChunk reads a chunk of requests. The waits are those of any gates that hold it.
func (o *observer) readChunk(chunk []byte) (forward []byte, waits []func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now = time.Since(o.began)
	r := &o.request
	r.begin(chunk)
	r.purpose, r.waits = usage.Upkeep, nil
	for !r.done() && !r.lost {
		o.readRequest()
	}
	if r.lost {
		r.resume()
	}
	if r.lost && !r.replicating {
		r.purpose = max(r.purpose, usage.Uncertain)
	}
	if o.Usage != nil && r.purpose != usage.Upkeep {
		o.Usage.Record(r.purpose)
	}
	o.settleSilent()
	o.flush()
	o.setWatchdog()
	return r.finish(), r.waits
}

// Reply implements proxy.Observer.
func (o *observer) Reply(chunk []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now = time.Since(o.began)
	r := &o.reply
	r.begin(chunk)
	for !r.lost && (!r.done() || r.scanner.filled()) {
		o.readReply()
	}
	if r.lost {
		r.resume()
	}
	o.flush()
	return r.finish()
}

// Close implements proxy.Observer.
func (o *observer) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now = time.Since(o.began)
	if o.watchdog != nil {
		o.watchdog.Stop()
	}
	o.batch.Commands += int64(o.waiting.commands.len())
	o.failAll(&o.queued)
	o.failAll(&o.waiting)
	o.stopReading("")
	o.flush()
	if o.Keys != nil {
		o.Keys.RemoveConn(o)
	}
}

// flush hands over the batch. Its keys lie in the queues, which can be compacted only afterwards.
func (o *observer) flush() {
	b := &o.batch
	if o.report != nil && (b.Commands > 0 || len(b.Events) > 0) {
		b.At = o.began.Add(o.now)
		o.report(b)
	}
	b.Events, b.Waits, b.Commands, b.GaveUpAfter = b.Events[:0], b.Waits[:0], 0, 0
	o.waiting.compact()
	o.queued.compact()
}

// stopReading passes on the rest of the connection as it is. With a reason, the run's counts are incomplete.
func (o *observer) stopReading(reason string) {
	if reason != "" && o.Keys != nil {
		o.Keys.SetUnreadable(reason)
	}
	o.request.lost, o.reply.lost = true, true
	o.waiting, o.queued = queue{}, queue{}
}
