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
	if len(j.variant.MustExist) == 0 {
		return nil
	}
	wholeRun := scope{until: j.h.Duration, streams: j.allStreams()}
	scopes := append([]scope{wholeRun}, j.userScopes()...)
	for stream, name := range j.h.Streams {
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
		j.eachCell(w, []int{stream}, func(counts map[record.Metric]int64, a allowance) {
			if !a.notFound {
				missing += counts[record.NotFound]
				found += counts[record.OK] + counts[record.Degraded]
			}
		})
		return missing, found
	}
	text := func(w *record.Window, missing, found int64) string {
		share := float64(missing) / float64(missing+found)
		return fmt.Sprintf("%s of its answers in %s", format.Percent(share), format.Span(w.From, w.From+w.Length))
	}
	whole := j.window(s)
	missing, found := count(whole)
	if missing > found && (missing > strayFailures || found == 0) {
		return text(whole, missing, found)
	}
	// Among many short windows, a few dead links will be the majority of one by
	// chance. So the majority must be over some standard deviations.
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
	isWholeRun := s.of.Metric == ""
	switch {
	case s.each > 0:
		return search(Windows(intervals, s.each), 2)
	case isWholeRun && len(j.variant.Expect) > 0:
		// A service that answers 404 while its cache is down must not read as unharmed.
		return cmp.Or(search(j.namedWindows(), 2), search(Windows(intervals, time.Second), 4))
	}
	return ""
}

// namedWindows yields each fault, or its first second if it is shorter, and each phase.
func (j *judge) namedWindows() iter.Seq[*record.Window] {
	return func(yield func(*record.Window) bool) {
		for _, f := range j.run.Faults {
			if !yield(record.NewWindow(j.run.Between(f.At, max(f.Until, f.At+time.Second)))) {
				return
			}
		}
		for _, phase := range j.h.Phases {
			if !yield(record.NewWindow(j.run.Between(phase.From, phase.Until))) {
				return
			}
		}
	}
}

func (j *judge) missingKeysReason(stream, found string) string {
	reason := fmt.Sprintf("stream %s asks for keys that should exist, but %s were 404", stream, found)
	if url := j.run.NotFoundURLs[stream]; url != "" {
		reason += ", such as " + url
	}
	return reason + "; check the URL and the keys, or if 404 is right, " +
		"give the stream keys: {absent: ...} or the outcome rule {status: 404, is: not_found}"
}
