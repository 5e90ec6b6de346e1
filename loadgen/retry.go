package loadgen

import (
	"cmp"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// Retries is how the clients try again. The timeout covers all of a request's
// attempts, and its outcome is that of the last.
type Retries struct {
	Attempts int           `yaml:"attempts" default:"2" min:"0" max:"20" doc:"How many more times a request is sent after it fails, within its timeout."`
	After    time.Duration `yaml:"after" doc:"Also abandon an attempt, and send the next, when it has had no answer for this long."`
}

// A retrier decides when a request gets another attempt.
//
// It watches every attempt but a request's last. Attempts are watched in the order that they are handed out and get
// consecutive sequence numbers, so a result finds its attempt by subtraction, and only the front of the queue has to
// be checked for deadlines. An attempt that fails or passes its deadline moves to failed, where the pacer finds it.
type retrier struct {
	attempts uint8
	after    time.Duration
	timeout  time.Duration

	mu      sync.Mutex
	issued  uint32              // the latest sequence number
	watched fifo.Queue[attempt] // the last has the number issued
	failed  fifo.Queue[Request]
}

type attempt struct {
	Request
	ended bool
}

func newRetrier(r Retries, timeout time.Duration) *retrier {
	return &retrier{attempts: uint8(r.Attempts), after: cmp.Or(r.After, timeout), timeout: timeout}
}

// watch gives a sequence number and a deadline to each of batch that is not a last attempt.
func (t *retrier) watch(batch []Request, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range batch {
		r := &batch[i]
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
	if result.Outcome == Failed {
		t.failed.Push(*r)
	}
	return result.Outcome != Failed
}

// appendDue appends the retries that are to be sent now, up to limit.
func (t *retrier) appendDue(batch []Request, now time.Duration, limit int) []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.watched.Len() > 0 && (t.watched.At(0).ended || t.watched.At(0).Deadline < now) {
		a := t.watched.Pop()
		if !a.ended {
			t.failed.Push(a.Request)
		}
	}
	for t.failed.Len() > 0 && len(batch) < limit {
		r := t.failed.Pop()
		if now < r.At+t.timeout {
			r.Attempt, r.sequence, r.Deadline = r.Attempt+1, 0, r.At+t.timeout
			batch = append(batch, r)
		}
	}
	return batch
}
