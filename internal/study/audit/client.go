package audit

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const (
	// The streams of a client's plan.
	readStream, writeStream = 0, 1
	// startMargin lets the driver connect before a script's first request.
	startMargin = 2 * time.Millisecond
	// burstGap spaces requests that are meant to come at once, so that they do not overflow a listener's backlog.
	burstGap = time.Millisecond
	// longTimeout is for requests whose speed is not what an experiment is about.
	longTimeout = 10 * time.Second
)

// A client sends the scenario's own read and write requests, for keys and at instants of the audit's choice.
// It is safe for concurrent use.
type client struct {
	plan      loadgen.Plan // of those two streams
	reads     loadgen.Stream
	writes    *loadgen.Stream // nil if the scenario has no write
	generator *loadgen.Generator
	driver    loadgen.Driver
	absent    *absentAnswer // may be nil; it is set while no script is being played

	mu      sync.Mutex
	failure error
}

func newClient(s *scenarios.Scenario) (*client, error) {
	c := &client{plan: s.Plan(s.Variants[0], 0, record.Shard{})}
	if err := c.chooseStreams(); err != nil {
		return nil, err
	}
	c.plan.Streams, c.plan.Retries = []loadgen.Stream{c.reads}, nil
	if c.writes != nil {
		c.plan.Streams = append(c.plan.Streams, *c.writes)
	}
	var err error
	c.generator, err = loadgen.New(c.plan)
	return c, err
}

// chooseStreams takes the busiest stream that reads existing keys, and the first that writes.
func (c *client) chooseStreams() error {
	streams := slices.DeleteFunc(slices.Clone(c.plan.Streams), func(s loadgen.Stream) bool { return s.Keys.Absent != nil })
	slices.SortStableFunc(streams, func(a, b loadgen.Stream) int {
		return cmp.Compare(b.Expected(0, c.plan.Duration), a.Expected(0, c.plan.Duration))
	})
	isRead := func(s loadgen.Stream) bool { return s.Writes < 1 && !hasMethod(s, changingMethods...) }
	isPlainRead := func(s loadgen.Stream) bool { return isRead(s) && !hasMethod(s, http.MethodPost) }
	reads := slices.IndexFunc(streams, isPlainRead)
	if reads < 0 { // a service may be read by POST, as with GraphQL
		reads = slices.IndexFunc(streams, isRead)
	}
	if reads < 0 {
		return errors.New("an audit needs a stream of traffic that reads keys which exist")
	}
	c.reads = streams[reads]

	writes := slices.IndexFunc(streams, func(s loadgen.Stream) bool { return s.Writes > 0 })
	if writes < 0 {
		writes = slices.IndexFunc(streams, func(s loadgen.Stream) bool {
			return s.Name != c.reads.Name && hasMethod(s, http.MethodPut, http.MethodPatch, http.MethodPost)
		})
	}
	if writes >= 0 {
		c.writes = &streams[writes]
	}
	return nil
}

// changingMethods are never those of a read.
var changingMethods = []string{http.MethodPut, http.MethodPatch, http.MethodDelete}

func hasMethod(s loadgen.Stream, methods ...string) bool {
	return s.Request != nil && slices.Contains(methods, strings.ToUpper(s.Request.Method))
}

// play sends a script that starts at an instant, and returns when all of it has ended.
func (c *client) play(ctx context.Context, start time.Time, steps []loadgen.Step, timeout time.Duration) answers {
	exchanges, err := c.generator.Play(ctx, start, c.driver, steps, timeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, err)
	all := make(answers, len(exchanges))
	for i, e := range exchanges {
		if c.absent != nil && c.absent.matches(e.Result) {
			e.Outcome = loadgen.NotFound
		}
		all[i] = answer{Exchange: e, sent: start.Add(e.At)}
	}
	return all
}

// err says why some script could not be sent. Results that came since then mean nothing.
func (c *client) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// send plays a script now, and returns it with all that passed the proxies meanwhile.
func (a *auditor) send(ctx context.Context, steps []loadgen.Step, timeout time.Duration) observation {
	return a.begin(ctx, steps, timeout).wait()
}

// read sends one read.
func (a *auditor) read(ctx context.Context, key string) observation {
	return a.send(ctx, burst(key), longTimeout)
}

// A pendingScript is being played in the background.
type pendingScript struct {
	wire    *wireLog
	began   time.Time
	done    chan struct{}
	answers answers // set before done is closed
}

// begin is send without the wait.
func (a *auditor) begin(ctx context.Context, steps []loadgen.Step, timeout time.Duration) *pendingScript {
	p := &pendingScript{wire: a.wire, began: time.Now().Add(startMargin), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.answers = a.client.play(ctx, p.began, steps, timeout)
	}()
	return p
}

func (p *pendingScript) wait() observation {
	<-p.done
	return observation{began: p.began, answers: p.answers, traffic: p.wire.since(p.began)}
}

// burst reads each key, all at nearly the same instant.
func burst(keys ...string) []loadgen.Step {
	return steadyReads(keys, len(keys), 1/burstGap.Seconds())
}

// steadyReads makes n evenly spaced reads, of each key in turn.
func steadyReads(keys []string, n int, rate float64) []loadgen.Step {
	steps := make([]loadgen.Step, n)
	for i := range steps {
		steps[i] = loadgen.Step{At: seconds(float64(i) / rate), Stream: readStream, Key: keys[i%len(keys)]}
	}
	return steps
}

// writeOf is the one step that changes a key. A stream with a method of its own writes by that method.
func (c *client) writeOf(key string) []loadgen.Step {
	return []loadgen.Step{{Stream: writeStream, Key: key, Write: c.writes.Writes > 0}}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// requestsIn is how many requests a rate makes in a time, and at least the given number.
func requestsIn(d time.Duration, rate float64, atLeast int) int {
	return max(int(d.Seconds()*rate), atLeast)
}
