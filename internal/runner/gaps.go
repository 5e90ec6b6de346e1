package runner

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
)

// counters turns one probe's running totals into each interval's counts, and
// into gaps where a reading was missed or growth may have been lost.
type counters struct {
	marks map[record.Metric]mark
	// answered is the latest boundary at which the probe gave counts on time, or -1.
	answered time.Duration
	seen     map[record.Metric]bool
}

// A mark is a counter's state at the latest boundary where it is known.
type mark struct {
	at     time.Duration
	total  int64
	breaks int
	// restarted says that the source has since been seen to start again.
	restarted bool
}

func newCounters(first servers.Stats, onTime bool) *counters {
	c := &counters{marks: map[record.Metric]mark{}, answered: -1, seen: map[record.Metric]bool{}}
	c.add(&record.Interval{}, first, onTime)
	return c
}

// add takes the reading at the end of an interval.
func (c *counters) add(in *record.Interval, now servers.Stats, onTime bool) {
	c.noticeRestart(now)
	for metric, total := range now.Counts {
		before, known := c.marks[metric]
		if !c.seen[metric] && c.answered >= 0 {
			// The source answered without it, so it has begun to count since.
			before, known = mark{at: c.answered}, true
			c.marks[metric] = before
		}
		c.seen[metric] = true

		broken := before.restarted || now.Breaks[metric] != before.breaks
		// A late reading is still exact if the counter has not moved.
		still := known && !broken && total == before.total
		if !onTime && !still {
			continue
		}
		c.marks[metric] = mark{at: in.Until(), total: total, breaks: now.Breaks[metric]}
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

// noticeRestart notices the restart of a source that does not follow its own. All of
// its counters then began again, even those that have already passed their marks.
func (c *counters) noticeRestart(now servers.Stats) {
	fell := false
	for metric, total := range now.Counts {
		fell = fell || total < c.marks[metric].total
	}
	if !fell {
		return
	}
	for metric, m := range c.marks {
		m.restarted = true
		c.marks[metric] = m
	}
}

// follow adds the probe of a source that may fail, and notes what befell it.
func (st *stage) follow(source string, p probe) {
	var silent, broken atomic.Bool
	var first map[record.Metric]int // the breaks from before the run
	st.probes = append(st.probes, probe{cpu: p.cpu, read: func(ctx context.Context) servers.Stats {
		stats := p.read(ctx)
		if len(stats.Counts) == 0 {
			silent.Store(first != nil)
			return stats
		}
		if first == nil {
			first = map[record.Metric]int{}
			maps.Copy(first, stats.Breaks)
		}
		for metric, breaks := range stats.Breaks {
			if breaks != first[metric] {
				broken.Store(true)
			}
		}
		silent.Store(false)
		return stats
	}})
	st.lateNotes = append(st.lateNotes, func() (notes []string) {
		if broken.Load() {
			notes = append(notes, fmt.Sprintf("%s restarted, was reset or moved to another server during the run. "+
				"What it counted around that moment is known only in part.", source))
		}
		if silent.Load() {
			notes = append(notes, fmt.Sprintf("%s stopped answering, so its figures lack the end of the run.", source))
		}
		return notes
	})
}
