package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
)

// missingKeys gives a reason for each stream whose keys should exist but mostly
// were not found, in the run or in an expectation's window. A 404 counts as
// served, so a slip in the URL or a lost route would otherwise meet every limit.
func (j *judge) missingKeys() (reasons []string) {
	if len(j.variant.MustExist) == 0 {
		return nil
	}
	scopes := append([]scope{{until: j.h.Duration, streams: j.allStreams()}}, j.userScopes()...)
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
		return fmt.Sprintf("%s of its answers in %s", figure.Percent(share), figure.Span(w.From, w.From+w.Length))
	}
	whole := j.window(s)
	missing, found := count(whole)
	if missing > found && (missing > strayFailures || found == 0) {
		return text(whole, missing, found)
	}
	if s.each == 0 {
		return ""
	}
	for w := range Windows(j.run.Between(s.from, s.until), s.each) {
		// Among many short windows, a few dead links will be the majority of one by
		// chance. So the majority must be over two standard deviations.
		missing, found := count(w)
		if float64(missing-found) > 2*math.Sqrt(float64(missing+found)) {
			return text(w, missing, found)
		}
	}
	return ""
}

func (j *judge) missingKeysReason(stream, found string) string {
	reason := fmt.Sprintf("stream %s asks for keys that should exist, but %s were 404", stream, found)
	if url := j.run.NotFoundURLs[stream]; url != "" {
		reason += ", such as " + url
	}
	return reason + "; check the URL and the keys, or if 404 is right, " +
		"give the stream keys: {absent: ...} or the outcome rule {status: 404, is: not_found}"
}
