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

// A retrier follows the attempts that may be followed by another.
type retrier struct {
	attempts uint8
	after    time.Duration
	timeout  time.Duration

	mu      sync.Mutex
	issued  uint32              // the latest ticket
	watched fifo.Queue[attempt] // holds consecutive tickets, up to issued
	failed  fifo.Queue[Request]
}

type attempt struct {
	Request
	ended bool
}

func newRetrier(r Retries, timeout time.Duration) *retrier {
	return &retrier{attempts: uint8(r.Attempts), after: cmp.Or(r.After, timeout), timeout: timeout}
}

// watch gives a ticket and a deadline to each of batch that is not a last attempt.
func (t *retrier) watch(batch []Request, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range batch {
		r := &batch[i]
		if r.Attempt == t.attempts {
			continue
		}
		if t.issued++; t.issued == 0 { // 0 means no ticket
			t.watched.Push(attempt{ended: true})
			t.issued++
		}
		r.ticket, r.Deadline = t.issued, min(r.Deadline, now+t.after)
		t.watched.Push(attempt{Request: *r})
	}
}

// final reports whether this result is the request's, or another attempt's will be.
func (t *retrier) final(r *Request, result Result, now time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now > r.Deadline {
		return r.Deadline == r.At+t.timeout // too late, and with no time for a retry
	}
	i := t.watched.Len() - 1 - int(t.issued-r.ticket)
	if i < 0 {
		return false // abandoned a moment ago
	}
	t.watched.At(i).ended = true
	if result.Outcome == Failed {
		t.failed.Push(*r)
	}
	return result.Outcome != Failed
}

// due appends the retries that are to be sent now, up to limit.
func (t *retrier) due(batch []Request, now time.Duration, limit int) []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.watched.Len() > 0 && (t.watched.At(0).ended || t.watched.At(0).Deadline < now) {
		if a := t.watched.Pop(); !a.ended {
			t.failed.Push(a.Request)
		}
	}
	for t.failed.Len() > 0 && len(batch) < limit {
		if r := t.failed.Pop(); now < r.At+t.timeout {
			r.Attempt, r.ticket, r.Deadline = r.Attempt+1, 0, r.At+t.timeout
			batch = append(batch, r)
		}
	}
	return batch
}
