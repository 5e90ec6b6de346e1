package verdict

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// missingKeys gives a reason for each stream whose keys should exist but mostly
// were not found: in the run, an expectation's window, a fault, a phase or any
// one second. A 404 counts as served, so a slip in the URL or a lost route would
// otherwise meet every limit.
func (j *judge) missingKeys() (reasons []string) {
	wholeRun := scope{until: j.header.Duration, streams: j.allStreams()}
	scopes := append([]scope{wholeRun}, distinct(j.userScopes())...)
	for stream, name := range j.header.Streams {
		if !slices.Contains(j.variant.MustExist, name) {
			continue
		}
		for _, s := range scopes {
			if !slices.Contains(s.streams, stream) {
				continue
			}
			if found := j.mostlyNotFound(s, stream); found != "" {
				reasons = append(reasons, j.missingKeysReason(name, found))
				break
			}
		}
	}
	return reasons
}

// mostlyNotFound says where in a scope most of a stream's answers were 404s, if anywhere.
func (j *judge) mostlyNotFound(s scope, stream int) string {
	count := func(w *record.Window) (missing, found int64) {
		for c := range j.cells(w.From, w.Until(), []int{stream}) {
			if !c.notFound {
				missing += c.counts[record.NotFound]
				found += c.counts[record.OK] + c.counts[record.Degraded]
			}
		}
		return missing, found
	}
	text := func(w *record.Window, missing, found int64) string {
		share := float64(missing) / float64(missing+found)
		return fmt.Sprintf("%s of its answers in %s", format.Percent(share), format.Span(w.From, w.Until()))
	}
	whole := j.window(s)
	missing, found := count(whole)
	if missing > found && (missing > strayFailures || found == 0) {
		return text(whole, missing, found)
	}
	// Among many short windows, a few dead links will be the majority of one by
	// chance. If 404s were half of n answers, their lead over the rest would have a standard
	// deviation of √n. So the lead must be some multiple of that.
	search := func(windows iter.Seq[*record.Window], deviations float64) string {
		for w := range windows {
			missing, found := count(w)
			if float64(missing-found) > deviations*math.Sqrt(float64(missing+found)) {
				return text(w, missing, found)
			}
		}
		return ""
	}
	intervals := j.run.Between(s.from, s.until)
	isWholeRun := s.expectation.Metric == ""
	switch {
	case s.each > 0:
		return search(Windows(intervals, s.each), 2)
	case isWholeRun && len(j.variant.Expect) > 0:
		// A service that answers 404 while its cache is down must not read as unharmed.
		return cmp.Or(search(slices.Values(j.namedWindows()), 2), search(Windows(intervals, time.Second), 4))
	}
	return ""
}

// namedWindows lists each phase, after each fault. A fault's window is at least a second long.
func (j *judge) namedWindows() (windows []*record.Window) {
	for _, f := range j.run.Faults {
		windows = append(windows, record.NewWindow(j.run.Between(f.At, max(f.Until, f.At+time.Second))))
	}
	for _, phase := range j.header.Phases {
		windows = append(windows, record.NewWindow(j.run.Between(phase.From, phase.Until)))
	}
	return windows
}

func (j *judge) missingKeysReason(stream, found string) string {
	reason := fmt.Sprintf("stream %s asks for keys that should exist, but %s were 404", stream, found)
	if url := j.run.NotFoundURLs[stream]; url != "" {
		reason += ", such as " + url
	}
	return reason + "; check the URL and the keys, or if 404 is right, " +
		"give the stream keys: {absent: ...} or the outcome rule {status: 404, is: not_found}"
}
