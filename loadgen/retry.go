package loadgen

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/loadgen/internal/random"
	"github.com/cachedrill/cachedrill/units"
)

// Retries is how the clients try again. The timeout covers all of a request's
// attempts and the pauses between them, and its outcome is that of the last.
type Retries struct {
	Attempts int           `yaml:"attempts" default:"2" min:"0" max:"20" doc:"How many more times a request is sent after it fails, within its timeout."`
	After    time.Duration `yaml:"after" doc:"Also abandon an attempt, and send the next, when it has had no answer for this long."`

	Backoff    time.Duration `yaml:"backoff" max:"10m" doc:"The pause before the first retry, which doubles for each later one; by default there is none."`
	MaxBackoff time.Duration `yaml:"max_backoff" max:"10m" doc:"Where the doubling stops; by default it does not."`
	Jitter     units.Ratio   `yaml:"jitter" default:"100%" doc:"Each pause is shortened at random by up to this share of it."`

	Budget       *units.Ratio  `yaml:"budget" doc:"The most retries, as a share of first attempts; by default there is no limit."`
	BudgetWindow time.Duration `yaml:"budget_window" default:"1s" min:"1ms" max:"1h" doc:"How much unused budget is saved for a burst of failures: what this long earns."`
}

// Check reports settings that do not go together.
func (r Retries) Check() error {
	switch {
	case r.MaxBackoff > 0 && r.Backoff == 0:
		return errors.New("max_backoff goes with backoff")
	case r.MaxBackoff > 0 && r.MaxBackoff < r.Backoff:
		return fmt.Errorf("max_backoff (%v) must be at least backoff (%v)", r.MaxBackoff, r.Backoff)
	}
	return nil
}

// CheckWithin reports settings that leave no time for a retry. Nil has none.
func (r *Retries) CheckWithin(timeout time.Duration) error {
	const tooLong = "retries.%s (%v) must be less than the timeout (%v), which covers all attempts"
	switch {
	case r == nil:
		return nil
	case r.After >= timeout:
		return fmt.Errorf(tooLong, "after", r.After, timeout)
	case r.Backoff >= timeout:
		return fmt.Errorf(tooLong, "backoff", r.Backoff, timeout)
	}
	return nil
}

// pause is the backoff after an attempt, counted from 0, given a number in [0, 1).
func (r Retries) pause(attempt uint8, random float64) time.Duration {
	longest := min(r.Backoff<<attempt, cmp.Or(r.MaxBackoff, never))
	return longest - time.Duration(float64(longest)*float64(r.Jitter)*random)
}

// A retrier decides whether and when a request gets another attempt.
//
// It watches every attempt but a request's last. Attempts are watched in the order that they are handed out and get
// consecutive sequence numbers, so a result finds its attempt by subtraction, and only the front of the queue has to
// be checked for deadlines.
//
// The retry is decided, and paid for, as soon as an attempt fails or passes its deadline. So a request that gets
// none ends there with that attempt's result. One that gets a retry moves to pending, where the pacer finds it.
type retrier struct {
	settings Retries
	attempts uint8
	after    time.Duration
	timeout  time.Duration
	seed     random.RNG
	events   *eventQueue

	mu      sync.Mutex
	issued  uint32              // the latest sequence number
	watched fifo.Queue[attempt] // the last has the number issued
	pending retryHeap
	budget  *retryBudget // nil if there is no limit
}

type attempt struct {
	Request
	ended bool
}

func newRetrier(p Plan, events *eventQueue) *retrier {
	r := *p.Retries
	t := &retrier{
		settings: r, attempts: uint8(r.Attempts), after: cmp.Or(r.After, p.Timeout), timeout: p.Timeout,
		seed: random.RNG(p.Seed).Child(random.Hash("retries")), events: events,
	}
	if r.Budget != nil {
		t.budget = &retryBudget{share: float64(*r.Budget), window: cmp.Or(r.BudgetWindow, time.Second)}
	}
	return t
}

// watch gives a sequence number and a deadline to each of batch that is not a last attempt.
func (t *retrier) watch(batch []Request, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	firstAttempts := 0
	for i := range batch {
		r := &batch[i]
		if r.Attempt == 0 {
			firstAttempts++
		}
		if r.Attempt == t.attempts {
			continue
		}
		t.issued++
		if t.issued == 0 { // it has wrapped around, and 0 means not watched
			t.watched.Push(attempt{ended: true})
			t.issued++
		}
		r.sequence, r.Deadline = t.issued, min(r.Deadline, now+t.after)
		t.watched.Push(attempt{Request: *r})
	}
	t.budget.earn(firstAttempts, now)
}

// end takes the result of a watched attempt. It is final if no other attempt will decide the request.
func (t *retrier) end(r *Request, result Result, now time.Duration) (final bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now > r.Deadline {
		return r.Deadline == r.At+t.timeout // a late result is final only if no time was left for a retry
	}
	i := t.watched.Len() - 1 - int(t.issued-r.sequence)
	if i < 0 {
		return false // abandoned a moment ago
	}
	t.watched.At(i).ended = true
	if result.Outcome != Failed {
		return true
	}
	return !t.scheduleRetry(r, now)
}

// scheduleRetry gives a request another attempt, if there is the time and the budget for one. It needs mu.
func (t *retrier) scheduleRetry(r *Request, now time.Duration) (scheduled bool) {
	// The jitter depends on the request alone, and not on the order of failures or on the shard that sent it.
	rng := t.seed.Child(uint64(r.At)).Child(uint64(r.ID)).Child(uint64(r.Attempt))
	due := now + t.settings.pause(r.Attempt, rng.Float64())
	if due >= r.At+t.timeout {
		return false
	}
	if paid := t.budget.spend(); !paid {
		t.events.post(&event{kind: retryRefused, stream: int32(r.Stream), at: r.At, now: now})
		return false
	}
	retry := &pendingRetry{Request: *r, due: due}
	retry.Attempt, retry.sequence, retry.Deadline = r.Attempt+1, 0, r.At+t.timeout
	heap.Push(&t.pending, retry)
	return true
}

// appendDue appends the retries that are to be sent now, up to limit.
func (t *retrier) appendDue(batch []Request, now time.Duration, limit int) []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.watched.Len() > 0 && (t.watched.At(0).ended || t.watched.At(0).Deadline < now) {
		a := t.watched.Pop()
		if !a.ended {
			t.scheduleRetry(&a.Request, now) // without one it has no result, and the recorder finds it timed out
		}
	}
	for len(t.pending) > 0 && t.pending[0].due <= now && len(batch) < limit {
		retry := heap.Pop(&t.pending).(*pendingRetry)
		if now < retry.Deadline {
			batch = append(batch, retry.Request)
		}
	}
	return batch
}

// A pendingRetry waits for its backoff to end.
type pendingRetry struct {
	Request
	due time.Duration
}

// A retryHeap implements [heap.Interface], with the earliest first.
type retryHeap []*pendingRetry

func (h retryHeap) Len() int           { return len(h) }
func (h retryHeap) Less(i, j int) bool { return h[i].due < h[j].due }
func (h retryHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *retryHeap) Push(retry any)    { *h = append(*h, retry.(*pendingRetry)) }

func (h *retryHeap) Pop() any {
	last := len(*h) - 1
	retry := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return retry
}

// A retryBudget is a token bucket that first attempts fill: each earns a share of a token, and a retry costs a
// whole one. It starts empty, so the retries so far are never more than that share of the first attempts so far.
//
// The bucket holds what the last window earned, and one token more so that a slow client can save up for a retry.
// As all of that is in proportion to the generator's own traffic, shards and scales need nothing divided.
//
// A nil budget allows every retry.
type retryBudget struct {
	share  float64
	window time.Duration

	tokens   float64
	recent   float64 // tokens earned, decaying by e in each window; at a steady rate, one window's worth
	earnedAt time.Duration
}

func (b *retryBudget) earn(firstAttempts int, now time.Duration) {
	if b == nil {
		return
	}
	earned := b.share * float64(firstAttempts)
	elapsed := max(now-b.earnedAt, 0) // the clock starts below 0 if the run settles
	b.recent = b.recent*math.Exp(-float64(elapsed)/float64(b.window)) + earned
	b.tokens = min(b.tokens+earned, b.recent+1)
	b.earnedAt = now
}

func (b *retryBudget) spend() (paid bool) {
	if b == nil {
		return true
	}
	const roundingError = 1e-9 // ten times 0.1 is just under 1
	if b.tokens < 1-roundingError {
		return false
	}
	b.tokens--
	return true
}
