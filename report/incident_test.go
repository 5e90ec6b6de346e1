package report

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func limit(text string) *record.Limit {
	var l record.Limit
	if err := l.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return &l
}

// incident makes up a record with the shape of the real incident: a calm fifth,
// a peak, an outage and a recovery. samples sets how full its histograms are.
func incident(duration, interval time.Duration, samples int) *record.Record {
	at := func(share float64) time.Duration { return time.Duration(share * float64(duration)).Truncate(interval) }
	customers := []string{"shoppers", "best-seller"}
	marks := []record.Mark{{At: at(0.48), Label: "10k keys expire"}}
	rec := &record.Record{Header: record.Header{
		Format: record.Format, Scenario: "incident",
		Description: "A scraper, an expiring best-seller and batch, then Redis dies, during a sale.",
		Source:      "name: incident\n", Hash: "5f1c09ab", Seed: 1, Repeats: 1, Shard: record.Shard{Count: 1},
		Environment: record.Environment{
			Redis: "local", DB: "local", Link: "direct", Scale: 1, Service: "reference",
			OS: "linux/amd64", CPU: "Some CPU", Cores: 2,
			Versions: map[string]string{"redis": "7.0.15", "database": "10.11.6-MariaDB"},
		},
		Duration: duration, Timeout: time.Second, Interval: interval, MaxLag: 10 * time.Millisecond,
		Phases: []record.Phase{
			{Name: "calm", Until: at(0.2)},
			{Name: "peak", From: at(0.2), Until: at(0.64)},
			{Name: "outage", From: at(0.64), Until: at(0.76)},
			{Name: "recovery", From: at(0.76), Until: duration},
		},
		Streams: []string{"shoppers", "best-seller", "scraper"},
		Variants: []record.Variant{
			{Name: "before", DBConnections: 50, DBQueryTime: 10 * time.Millisecond, Marks: marks, Expect: []record.Expectation{
				{Bound: record.Bound{Metric: record.DBDemand, Above: limit("100k")}, During: "peak"},
				{Bound: record.Bound{Metric: record.OK, Below: limit("60%"), Traffic: []string{"shoppers"}}, During: "peak"},
			}},
			{
				Name: "after", DBConnections: 50, DBQueryTime: 10 * time.Millisecond, Marks: marks,
				Mitigations: []string{"bloom", "singleflight", "ttl_jitter", "local_cache", "db_limit", "breaker", "fallback"},
				Expect: []record.Expectation{
					{Bound: record.Bound{Metric: record.DBDemand, Below: limit("1000")}, Each: time.Second},
					{Bound: record.Bound{Metric: "p99", Below: limit("15ms"), Traffic: customers}, During: "peak"},
					{Bound: record.Bound{Metric: record.RedisRecovery, Below: limit("1.5s")}, Fault: "redis_down"},
					// One answer in 80 is a placeholder during the outage.
					{Bound: record.Bound{Metric: record.Availability, Above: limit("98%")}, Each: time.Second},
				},
			},
		},
	}}
	const note = "No key outside the batch reaches its TTL of 1h in this run."
	random := rand.New(rand.NewPCG(1, 2))
	shapes := map[time.Duration][]record.Histogram{}
	shape := func(median time.Duration) record.Histogram {
		if len(shapes[median]) <= min(samples/100, 15) {
			live := record.NewLive()
			for range samples {
				_ = live.RecordValue(min(int64(float64(median)*math.Exp(random.NormFloat64()*0.6)), int64(time.Second)))
			}
			shapes[median] = append(shapes[median], record.Freeze(live))
		}
		return shapes[median][random.IntN(len(shapes[median]))]
	}
	for _, variant := range rec.Variants {
		run := record.Run{
			Start: record.Start{Variant: variant.Name, Seed: 1, At: time.Date(2026, 11, 11, 0, 0, 0, 0, time.UTC)},
			End:   record.End{Ending: record.Finished, Notes: []string{note}},
			Faults: []record.Fault{
				{Kind: "expire", Label: "best-seller expires", Planned: at(0.32), At: at(0.32), Until: at(0.32)},
				{Kind: "redis_down", Label: "Redis cut off", Planned: at(0.64), At: at(0.64) + 2e6, Until: at(0.76) + 1e6},
			},
		}
		for from := time.Duration(0); from < duration; from += interval {
			m := intervalSpec{
				protected: variant.Name == "after", busy: from >= at(0.2) && from < at(0.8),
				down: from >= at(0.64) && from <= at(0.76), overloaded: from >= at(0.21) && from < at(0.86),
				length: interval, random: random, shape: shape,
			}
			in := m.interval()
			in.From = from
			run.Intervals = append(run.Intervals, in)
		}
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

type intervalSpec struct {
	protected, busy, down, overloaded bool
	length                            time.Duration
	random                            *rand.Rand
	shape                             func(median time.Duration) record.Histogram
}

// count is a Poisson count of so many a second, near enough.
func (m intervalSpec) count(rate float64) int64 {
	mean := rate * m.length.Seconds()
	return int64(max(mean+m.random.NormFloat64()*math.Sqrt(mean), 0))
}

func (m intervalSpec) interval() record.Interval {
	in, rates := record.Interval{Length: m.length}, []float64{49_500, 0, 500}
	if m.busy {
		rates = []float64{120_000, 60_000, 120_000}
	}
	for i, rate := range rates {
		in.Streams = append(in.Streams, m.stream(m.count(rate), []record.Metric{record.OK, record.OK, record.NotFound}[i]))
	}
	present, absent, cpu := rates[0]+rates[1], rates[2], 0.3+(rates[0]+rates[2])/240_000
	hits, misses, errors, demand, shed := present, absent, 0.0, absent, 0.0
	if m.protected {
		hits, misses, demand = present*0.06, present*0.0002, present*0.0015
	}
	if m.down {
		hits, misses, errors, demand = 0, 0, hits+misses, present+absent
		if m.protected {
			demand, shed = 700, 2400
		}
	}
	asked := m.count(demand)
	ran := min(asked, int64(4950*m.length.Seconds()))
	in.Counts = map[record.Metric]int64{
		record.RedisHits: m.count(hits), record.RedisMisses: m.count(misses), record.RedisErrors: m.count(errors),
		record.RedisCommands: m.count((hits + misses) * 1.02), record.DBDemand: asked, record.DBQueries: ran,
		record.DBShed: m.count(shed), record.DBBusyTime: ran * 10_000,
	}
	if m.protected {
		in.Counts[record.LocalHits], in.Counts[record.LocalMisses] = m.count(present*0.94), m.count(present*0.06)
		cpu *= 0.6
	}
	in.Gauges = map[record.Metric]float64{
		record.HarnessCPU: cpu + m.random.Float64()/10, record.RedisCPU: (hits + misses) / 800_000,
	}
	return in
}

func (m intervalSpec) stream(offered int64, answer record.Metric) record.Stream {
	if offered == 0 {
		return record.Stream{}
	}
	s := record.Stream{Counts: map[record.Metric]int64{record.Offered: offered, record.Completed: offered}}
	s.Lag = m.shape(300 * time.Microsecond)
	switch {
	case m.overloaded && !m.protected:
		s.Counts[record.Failed], s.Counts[record.TimedOut] = offered*6/10, offered*3/10
		s.Counts[record.Completed], s.Latency = offered*4/10, m.shape(1500*time.Millisecond)
	case m.down && answer == record.OK:
		s.Counts[record.Degraded], s.Latency = offered/80, m.shape(900*time.Microsecond)
	case m.busy:
		s.Latency = m.shape(550 * time.Microsecond)
	default:
		s.Latency = m.shape(350 * time.Microsecond)
	}
	s.Counts[answer] = offered - s.Counts[record.Failed] - s.Counts[record.TimedOut] - s.Counts[record.Degraded]
	return s
}
