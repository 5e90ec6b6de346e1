package loadgen

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Step is one request of a script.
type Step struct {
	At     time.Duration // from the script's start
	Stream int           // whose request it is, as an index into the plan's streams
	Key    string
	Write  bool
}

// An Exchange is a step, and what became of it.
type Exchange struct {
	Step
	// Result is that of the answer, with its BodyHash. A request that timed out has Failed.
	Result
	TimedOut bool
	Latency  time.Duration // from At; the timeout if it timed out
}

// A script holds the exchanges of one call of Play. The ID of each request is its index.
type script struct {
	timeout time.Duration

	mu        sync.Mutex
	exchanges []Exchange
}

// Play sends exactly the given steps, in place of the plan's schedule, and returns what became of each. It is for
// small experiments: unlike Run it keeps every request, and it may be called many times, even at once.
//
// The steps must be in order of time. Each has the given timeout, and no retries. Play returns when all have ended.
func (g *Generator) Play(
	ctx context.Context, start time.Time, driver Driver, steps []Step, timeout time.Duration,
) ([]Exchange, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	s := &script{timeout: timeout}
	for _, step := range steps {
		s.exchanges = append(s.exchanges, Exchange{Step: step, Result: Result{Outcome: Unsent}})
	}
	duration := steps[len(steps)-1].At + time.Millisecond
	plan := Plan{Duration: duration, Interval: duration, Timeout: timeout, Shard: record.Shard{Count: 1}}
	player := &Generator{plan: plan, streams: slices.Clone(g.streams), script: s, notFoundURLs: map[string]string{}}
	for i := range player.streams {
		stream := &player.streams[i]
		stream.Rate, stream.HashBodies = nil, true
		player.plan.Streams = append(player.plan.Streams, stream.Stream)
	}
	err := player.Run(ctx, start, driver, func(record.Interval) {})
	return s.exchanges, err
}

// schedule has a single cursor, which walks the steps of all streams.
func (s *script) schedule() schedule {
	c := cursor{script: s, head: Request{ID: -1}}
	c.advance()
	return schedule{c}
}

// next replaces r with the request that follows it.
func (s *script) next(r *Request) {
	index := r.ID + 1
	if index >= int64(len(s.exchanges)) {
		r.At = never
		return
	}
	step := s.exchanges[index].Step
	*r = Request{At: step.At, Stream: step.Stream, ID: index, Key: step.Key, Write: step.Write}
}

// offered marks requests as timed out, which they are unless a result comes in time.
func (s *script) offered(batch []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range batch {
		e := &s.exchanges[r.ID]
		e.Outcome, e.TimedOut, e.Latency = Failed, true, s.timeout
	}
}

func (s *script) ended(r *Request, result Result, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now <= r.Deadline {
		e := &s.exchanges[r.ID]
		e.Result, e.TimedOut, e.Latency = result, false, now-r.At
	}
}
