package main

import (
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// queue is M/D/1. A run this short strays far from the formula's mean by chance
// alone, so it is also held to an ideal queue that gets the same arrivals.
func queue(t *trial) ([]line, error) {
	d, err := scenarios.Open(t.file)
	if err != nil {
		return nil, err
	}
	s, err := d.Resolve(scenarios.Options{})
	if err != nil {
		return nil, err
	}
	ideal := &idealQueue{service: s.Variants[0].Database.QueryTime}
	if ideal.generator, err = loadgen.New(s.Plan(s.Variants[0], 0, record.Shard{Count: 1})); err != nil {
		return nil, err
	}
	replayed := make(chan error, 1)
	go func() {
		replayed <- ideal.generator.Run(t.ctx, time.Now(), loadgen.Direct(ideal), func(record.Interval) {})
	}()
	r, err := t.run("--set", "max_lag=10ms")
	if err := errors.Join(err, <-replayed); err != nil {
		return nil, err
	}
	service, busy := ideal.service.Seconds(), s.PeakRate()*ideal.service.Seconds()
	mean := r.all().value(record.Mean)
	return []line{
		near("mean latency: M/D/1", format.Seconds, mean, service*(1+busy/2/(1-busy)), 0.3),
		near("mean latency: an ideal queue, same arrivals", format.Seconds, mean, ideal.latency.Seconds()/ideal.requests, 0.05),
	}, nil
}

// An idealQueue works out the latencies of one server that never overruns.
type idealQueue struct {
	generator              *loadgen.Generator
	service, free, latency time.Duration
	requests               float64
}

func (q *idealQueue) Send(requests []loadgen.Request) {
	for _, r := range requests {
		q.free = max(q.free, r.At) + q.service
		q.latency += q.free - r.At
		q.requests++
	}
}
