package main

import (
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// queue is M/D/1, whose mean latency at utilisation u is the service time × (1 + u / 2(1 - u)).
// A run this short strays far from that by chance alone, so it is also held to an
// ideal queue that gets the same arrivals.
func queue(h *harness) ([]row, error) {
	d, err := scenarios.Open(h.ownScenario())
	if err != nil {
		return nil, err
	}
	s, err := d.Resolve(scenarios.Options{})
	if err != nil {
		return nil, err
	}
	ideal := &idealQueue{service: s.Variants[0].Database.QueryTime}
	generator, err := loadgen.New(s.Plan(s.Variants[0], 0, record.Shard{Count: 1}))
	if err != nil {
		return nil, err
	}
	replayed := make(chan error, 1)
	go func() {
		replayed <- generator.Run(h.ctx, time.Now(), loadgen.Direct(ideal), func(record.Interval) {})
	}()
	r, err := h.run(h.ownScenario(), "--set", "max_lag=10ms")
	if err := errors.Join(err, <-replayed); err != nil {
		return nil, err
	}
	service, busy := ideal.service.Seconds(), s.PeakRate()*ideal.service.Seconds()
	idealMean := ideal.latency.Seconds() / ideal.requests
	mean := r.all().value(record.Mean)
	return []row{
		near("mean latency: M/D/1", format.Seconds, mean, service*(1+busy/2/(1-busy)), 0.3),
		near("mean latency: an ideal queue, same arrivals", format.Seconds, mean, idealMean, 0.05),
	}, nil
}

// An idealQueue works out the latencies of one server that never overruns.
type idealQueue struct {
	service  time.Duration
	freeAt   time.Duration // when the server has finished all that it was sent
	latency  time.Duration // of all requests together
	requests float64
}

func (q *idealQueue) Send(requests []loadgen.Request) {
	for _, r := range requests {
		q.freeAt = max(q.freeAt, r.At) + q.service
		q.latency += q.freeAt - r.At
		q.requests++
	}
}
