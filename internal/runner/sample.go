package runner

import (
	"context"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A probe reads running totals and gauges. It leaves out what it could not read.
type probe struct {
	read func(context.Context) stack.Stats
	cpu  record.Metric // the gauge that its processor time becomes
}

type reading struct {
	stack.Stats
	at time.Time
}

// A sampler reads every probe at each boundary between intervals. Each has a
// goroutine to itself, so that a slow server does not delay the other readings.
type sampler struct {
	t0      time.Time
	feeds   []*feed
	reading sync.WaitGroup
}

type feed struct {
	probe
	readings chan reading
	last     *reading
}

func startSampling(ctx context.Context, probes []probe, t0 time.Time, s *scenarios.Scenario) *sampler {
	all := &sampler{t0: t0}
	for _, p := range probes {
		// An interval closes up to a timeout after its readings were taken.
		f := &feed{probe: p, readings: make(chan reading, s.Timeout/s.Interval+256)}
		all.feeds = append(all.feeds, f)
		all.reading.Go(func() {
			defer close(f.readings)
			for t := time.Duration(0); t <= s.Duration && sleep(ctx, time.Until(t0.Add(t))); t += s.Interval {
				select {
				case f.readings <- f.take(ctx, s.Interval):
				case <-ctx.Done():
				}
			}
		})
	}
	return all
}

func (f *feed) take(ctx context.Context, interval time.Duration) reading {
	ctx, cancel := context.WithTimeout(ctx, max(interval/2, 500*time.Millisecond))
	defer cancel()
	return reading{f.read(ctx), time.Now()}
}

// fill adds what the probes saw to the next interval.
func (s *sampler) fill(in *record.Interval) {
	in.Counts, in.Gauges = map[record.Metric]int64{}, map[record.Metric]float64{}
	for _, f := range s.feeds {
		if f.last == nil {
			f.last = new(<-f.readings)
		}
		before, now := *f.last, <-f.readings
		if due := s.t0.Add(in.Until()); now.at.Sub(due) > in.Length/10 && before.at.Before(due) {
			now = between(before, now, due)
		}
		*f.last = now
		maps.Copy(in.Gauges, now.Gauges)
		if before.CPU > 0 && now.CPU >= before.CPU && f.cpu != "" {
			in.Gauges[f.cpu] = float64(now.CPU-before.CPU) / float64(max(now.at.Sub(before.at), in.Length/2))
		}
		for metric, total := range now.Counts {
			// A total that fell belongs to a process that restarted: what it did before is lost.
			if earlier, ok := before.Counts[metric]; ok && total >= earlier {
				in.Counts[metric] = total - earlier
			}
		}
	}
}

// between estimates the totals at an instant that a late reading missed. Left
// as read, they would show as a spike and then a dip that never happened.
func between(before, late reading, at time.Time) reading {
	share := float64(at.Sub(before.at)) / float64(late.at.Sub(before.at))
	for metric, total := range late.Counts {
		if earlier, ok := before.Counts[metric]; ok && total > earlier {
			late.Counts[metric] = earlier + int64(share*float64(total-earlier))
		}
	}
	if before.CPU > 0 && late.CPU > before.CPU {
		late.CPU = before.CPU + time.Duration(share*float64(late.CPU-before.CPU))
	}
	late.at = at
	return late
}

func (s *sampler) wait() { s.reading.Wait() }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func harnessProbe() probe { return processProbe(os.Getpid, record.HarnessCPU, record.HarnessMemory) }

func processProbe(pid func() int, cpu, memory record.Metric) probe {
	return probe{cpu: cpu, read: func(ctx context.Context) (stats stack.Stats) {
		p := process.Process{Pid: int32(pid())}
		if times, err := p.TimesWithContext(ctx); err == nil {
			stats.CPU = time.Duration((times.User + times.System) * float64(time.Second))
		}
		if info, err := p.MemoryInfoWithContext(ctx); err == nil {
			stats.Gauges = map[record.Metric]float64{memory: float64(info.RSS)}
		}
		return stats
	}}
}
