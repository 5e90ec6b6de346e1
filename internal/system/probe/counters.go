package probe

import (
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
)

// counters turns one probe's running totals into each interval's counts, and
// into gaps where a reading was missed or growth may have been lost.
//
// Each counter has a baseline: its total at the latest boundary where that is known.
// Growth since the baseline is the interval's count only if the baseline is at the
// interval's start and the source has not restarted. Otherwise it is recorded as a
// gap from the baseline on, which after a restart is only a lower bound.
type counters struct {
	baselines map[record.Metric]baseline
	// answered is the latest boundary at which the probe gave counts on time, or -1.
	answered time.Duration
	seen     map[record.Metric]bool
}

// A baseline is a counter's state at the latest boundary where it is known.
type baseline struct {
	at     time.Duration
	total  int64
	breaks int
	// restarted says that the source has since been seen to start again.
	restarted bool
}

func newCounters(first meter.Stats, onTime bool) *counters {
	c := &counters{baselines: map[record.Metric]baseline{}, answered: -1, seen: map[record.Metric]bool{}}
	c.add(&record.Interval{}, first, onTime)
	return c
}

// add takes the reading at the end of an interval.
func (c *counters) add(in *record.Interval, now meter.Stats, onTime bool) {
	c.noticeRestart(now)
	for metric, total := range now.Counts {
		before, known := c.baselines[metric]
		if !c.seen[metric] && c.answered >= 0 {
			// The source answered without it, so it has begun to count since.
			before, known = baseline{at: c.answered}, true
			c.baselines[metric] = before
		}
		c.seen[metric] = true

		broken := before.restarted || now.Breaks[metric] != before.breaks
		// A late reading is still exact if the counter has not moved.
		unchanged := known && !broken && total == before.total
		if !onTime && !unchanged {
			continue
		}
		c.baselines[metric] = baseline{at: in.Until(), total: total, breaks: now.Breaks[metric]}
		if !known {
			continue
		}
		growth := max(0, total-before.total)
		if before.at == in.From && !broken {
			in.Counts[metric] = growth
			continue
		}
		if in.Gaps == nil {
			in.Gaps = map[record.Metric]record.Gap{}
		}
		in.Gaps[metric] = record.Gap{From: before.at, Growth: growth, AtLeast: broken}
	}
	for metric := range now.Breaks {
		c.seen[metric] = true // the source has it, even if it could not be read this time
	}
	if onTime && len(now.Counts) > 0 {
		c.answered = in.Until()
	}
}

// noticeRestart takes a total that fell as a restart that the source did not report. All
// of its counters then began again, even those that have already passed their baselines.
func (c *counters) noticeRestart(now meter.Stats) {
	fell := false
	for metric, total := range now.Counts {
		fell = fell || total < c.baselines[metric].total
	}
	if !fell {
		return
	}
	for metric, m := range c.baselines {
		m.restarted = true
		c.baselines[metric] = m
	}
}
