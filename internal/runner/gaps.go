package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/record"
)

// mostLeftOut is the share of a count that may be missing under a ceiling on it.
const mostLeftOut = 0.05

// A tally follows one counter of a source that may miss readings. What it counts
// across a missed reading is in no interval, and a source is likeliest to be
// silent just when it is overloaded.
type tally struct {
	last, counted, leftOut int64
	silent                 bool // at the latest reading
}

type tallies map[record.Metric]*tally

func (all tallies) add(counts map[record.Metric]int64) {
	for metric, t := range all {
		total, read := counts[metric]
		if read {
			growth := max(total-t.last, 0) // it falls at a restart
			if t.last, t.counted = total, t.counted+growth; t.silent {
				t.leftOut += growth
			}
		}
		t.silent = !read
	}
	for metric, total := range counts {
		if all[metric] == nil {
			all[metric] = &tally{last: total}
		}
	}
}

// gaps describes what is missing from each of the counts that matter.
func (all tallies) gaps(source string, matters func(record.Metric, *tally) bool) (lines []string) {
	for _, metric := range slices.Sorted(maps.Keys(all)) {
		switch t := all[metric]; {
		case !matters(metric, t):
		case t.silent:
			lines = append(lines, fmt.Sprintf("%s stopped answering, so the end of the run is missing from %s", source, metric))
		case t.leftOut > 0:
			lines = append(lines, fmt.Sprintf("%s did not always answer in time, so %s lacks %d of %d", source, metric, t.leftOut, t.counted))
		}
	}
	return lines
}

// follow adds a probe, and sees that what it misses cannot pass for nothing happening.
func (st *stage) follow(source string, p probe) {
	all := tallies{}
	st.probes = append(st.probes, probe{cpu: p.cpu, read: func(ctx context.Context) stack.Stats {
		stats := p.read(ctx)
		if !errors.Is(ctx.Err(), context.Canceled) { // or else the run was stopped
			all.add(stats.Counts)
		}
		return stats
	}})
	st.lateNotes = append(st.lateNotes, func() (notes []string) {
		shown := []record.Metric{record.DBDemand, record.DBQueries, record.RedisMisses, record.LocalMisses}
		for _, line := range all.gaps(source, func(m record.Metric, _ *tally) bool { return slices.Contains(shown, m) }) {
			notes = append(notes, line+".")
		}
		return notes
	})
	st.health = append(st.health, func() error {
		lines := all.gaps(source, func(m record.Metric, t *tally) bool {
			capped := slices.ContainsFunc(st.expect, func(e record.Expectation) bool { return e.Metric == m && e.Below != nil })
			return capped && (t.silent || float64(t.leftOut) > mostLeftOut*float64(t.counted))
		})
		if len(lines) == 0 {
			return nil
		}
		return errors.New(lines[0] + ", and its ceiling cannot be judged")
	})
}
