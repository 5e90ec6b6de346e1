package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// mostStatuses keeps a cell readable when a service answers with dozens.
const mostStatuses = 8

// countsStatuses reports whether a run's statuses and resent requests were
// counted. The direct link has neither, and format 1 did not record them.
func (v *view) countsStatuses(run *runView) bool {
	whole := run.windows.all(0)
	switch {
	case v.Environment.Link == "direct":
		return false
	case whole.Statuses() != nil || whole.Causes() != nil:
		return true
	}
	// Shards of format 1 keep their lack of statuses when they are merged into a newer record.
	return v.Format > 1 && whole.Count(record.OK, record.NotFound, record.Degraded, record.Wrong, record.Failed) == 0
}

func anyStatuses(runs []*runView) bool {
	return slices.ContainsFunc(runs, func(run *runView) bool { return run.hasStatuses })
}

// byCount sorts names by their counts, the highest first.
func byCount(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func statusesText(statuses map[string]int64) string {
	if len(statuses) == 0 {
		return "no answer"
	}
	names := byCount(statuses)
	var parts []string
	for _, name := range names[:min(len(names), mostStatuses)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", name, format.Count(statuses[name])))
	}
	if len(names) > mostStatuses {
		parts = append(parts, fmt.Sprintf("%d more in result.json", len(names)-mostStatuses))
	}
	return strings.Join(parts, ", ")
}

// leadingCause names the commonest reason why a window's requests failed or
// timed out. It is empty if none did, or if the reasons were not recorded.
func (v *view) leadingCause(w *record.Window) string {
	causes := w.Causes()
	if causes == nil && w.Count(record.Failed) > 0 {
		return ""
	}
	all := map[string]int64{"no answer within " + format.Duration(v.Timeout): w.Count(record.TimedOut)}
	maps.Copy(all, causes)
	leading := byCount(all)[0]
	if all[leading] == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s of %s)",
		leading, format.Count(all[leading]), format.Count(w.Count(record.Failed, record.TimedOut)))
}

// failureLine is a variant's leading cause as a sentence, for beside its verdict.
func (v *view) failureLine(w *record.Window, runs ...*runView) string {
	cause := v.leadingCause(w)
	if cause == "" || !anyStatuses(runs) {
		return ""
	}
	return "leading cause of failures: " + cause
}

// onlyAnswered200 reports whether every request of every run got a 200, and none failed.
func (v *view) onlyAnswered200() bool {
	return !slices.ContainsFunc(v.runs, func(run *runView) bool {
		whole := run.windows.all(0)
		return whole.Statuses()["200"] != whole.Ended() || whole.Count(record.Failed) > 0
	})
}

func (v *view) statuses() section {
	if !anyStatuses(v.runs) {
		return section{}
	}
	t := &table{Columns: []column{
		{Title: "stream"}, {Title: "variant"}, {Title: "statuses"}, {Title: "leading cause of failures"},
	}}
	s := section{Title: "Statuses", Table: t, Caption: "Statuses are those of the answers that came in time, " +
		"with their counts. Failures are the requests that failed or timed out."}
	anyResent := v.anyCounted(record.Resent)
	s.Routine = !anyResent && v.onlyAnswered200()
	if anyResent {
		t.Columns = append(t.Columns, column{Title: "resent", Numeric: true})
		s.Caption += " A request is resent if the server closes a kept connection without answering it; it counts once."
	}
	for stream, name := range v.Streams {
		for i, variant := range v.ran(0, stream) {
			w := variant.windows[0][stream]
			cause := cell{Text: v.leadingCause(w)}
			if w.Count(record.Failed, record.TimedOut) == 0 {
				cause = cell{"no failures", muted}
			}
			row := []cell{{Text: variant.Name}, {Text: statusesText(w.Statuses())}, cause}
			if anyResent {
				row = append(row, figureCell(format.Count(w.Count(record.Resent))))
			}
			t.add(i == 0, name, row...)
		}
	}
	return s
}
