package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// A Plan is everything that decides which requests are made, and when.
type Plan struct {
	Streams  []Stream
	Keyspace int64 // IDs 1..Keyspace exist
	Duration time.Duration
	Settle   time.Duration // load before t=0, at the rates of t=0; not recorded
	Timeout  time.Duration // of each request, from its scheduled instant
	Interval time.Duration
	Seed     uint64
	Shard    record.Shard // the zero value is the whole load
	Retries  *Retries     // nil: every request is made once
	// IDsOnly leaves Request.Key empty, for a service that knows only IDs.
	IDsOnly bool
}

// A Stream is one kind of traffic.
type Stream struct {
	Name     string         `yaml:",key"`
	From     time.Duration  `yaml:"from" doc:"When the stream starts."`
	Until    time.Duration  `yaml:"until" doc:"When the stream stops; by default, at the end of the run."`
	Rate     Profile        `yaml:"rate" doc:"Requests a second, or a list of {at, rate} to ramp between. Leave it out to replay a trace at its recorded timing."`
	Keys     Keys           `yaml:"keys" doc:"Which keys are asked for; by default {zipf: 1.2}."`
	Arrivals string         `yaml:"arrivals" default:"poisson" enum:"poisson,uniform" doc:"Whether requests arrive at random, as independent users do, or evenly spaced."`
	Writes   units.Ratio    `yaml:"writes" doc:"The share of requests that are writes."`
	Request  *StreamRequest `yaml:"request" doc:"What this stream's HTTP requests change from the target's."`
}

// Check reports what is contradictory in the stream's settings.
func (s Stream) Check() error {
	switch {
	case s.Until != 0 && s.Until <= s.From:
		return fmt.Errorf("until (%v) must be after from (%v)", s.Until, s.From)
	case len(s.Rate) == 0 && s.Keys.Trace == nil:
		return errors.New("a stream needs a rate, unless it replays a trace at its recorded timing")
	case len(s.Rate) > 0 && s.Keys.Speed != 0:
		return errors.New("speed is for a trace at its recorded timing; remove either speed or rate")
	}
	return errors.Join(s.Rate.Check(), s.Keys.Check())
}

// Recorded reports whether the stream takes its timing from a trace. RateAt and
// Expected know nothing of such a stream, and give 0.
func (s Stream) Recorded() bool { return len(s.Rate) == 0 }

// RateAt is the stream's rate at an instant of the run, per second.
func (s Stream) RateAt(t time.Duration) float64 {
	if t < s.From || t >= s.end() {
		return 0
	}
	return s.Rate.At(t)
}

// Expected is the mean number of the stream's requests in [from, until).
func (s Stream) Expected(from, until time.Duration) float64 {
	return s.Rate.ramps(max(from, s.From), min(until, s.end())).total()
}

func (s Stream) end() time.Duration { return cmp.Or(s.Until, never) }

// span is when a stream sends. One that starts at t=0 also sends while the run settles.
func (p Plan) span(s Stream) (from, until time.Duration) {
	return cmp.Or(s.From, -p.Settle), min(s.end(), p.Duration)
}

// RateAt is the rate of all streams and shards at an instant, per second.
func (p Plan) RateAt(t time.Duration) (rate float64) {
	for i := range p.Streams {
		rate += p.Streams[i].RateAt(t)
	}
	return rate
}

// PeakRate is the highest rate of all streams and shards together. A trace at
// its recorded timing is read through, and adds its busiest second.
func (p Plan) PeakRate() float64 {
	var peak, recorded float64
	for _, s := range p.Streams {
		if s.Recorded() {
			recorded += p.busiestSecond(s)
		}
		// The rate is piecewise linear, so its peak is at a corner or just before one.
		corners := []time.Duration{s.From, s.Until, p.Duration}
		for _, point := range s.Rate {
			corners = append(corners, point.At)
		}
		for _, t := range corners {
			t = min(t, p.Duration)
			peak = max(peak, p.RateAt(t-1), p.RateAt(min(t, p.Duration-1)))
		}
	}
	return math.Round((peak+recorded)*1e3) / 1e3
}

func (p Plan) checkSettings() error {
	switch {
	case len(p.Streams) == 0:
		return errors.New("there is no traffic")
	case p.Duration <= 0 || p.Timeout <= 0 || p.Interval <= 0:
		return errors.New("duration, timeout and interval must be more than 0")
	case p.Shard.Index < 0 || p.Shard.Index >= p.Shard.Count:
		return fmt.Errorf("there is no shard %d of %d; they count from 0", p.Shard.Index, p.Shard.Count)
	}
	if err := p.Retries.CheckWithin(p.Timeout); err != nil {
		return err
	}
	for _, s := range p.Streams {
		if err := s.Check(); err != nil {
			return s.WrapError(err)
		}
	}
	return nil
}

// WrapError adds the stream's name to an error.
func (s Stream) WrapError(err error) error { return fmt.Errorf("traffic %s: %w", s.Name, err) }
