package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// maxStatuses keeps a cell readable when a service answers with dozens.
const maxStatuses = 8

func (v *view) statuses() section {
	if !anyHasStatuses(v.runs) {
		return section{}
	}
	anyResent := v.anyCounted(record.Resent)
	anyNot200 := v.anyRun(func(w *record.Window) bool { return w.Statuses()["200"] != w.Ended() })
	s := section{
		title:   "Statuses",
		routine: !anyResent && !anyNot200 && !v.anyCounted(record.Failed),
		caption: "Statuses are those of the answers that came in time, with their counts. " +
			"Failures are the requests that failed or timed out.",
	}
	s.table.Columns = []document.Column{
		{Title: "stream", Group: true}, v.variantColumn(false), {Title: "statuses"}, {Title: "leading cause of failures"},
	}
	if anyResent {
		s.table.Columns = append(s.table.Columns, document.Column{Title: "resent", Numeric: true})
		s.caption += " A request is resent if the server closes a kept connection without answering it; it counts once."
	}
	for stream, name := range v.Streams {
		for _, variant := range v.variantsWithData(wholeRun, stream) {
			w := variant.windows[wholeRun][stream]
			cause := document.Text(verdict.LeadingFailure(w, v.Timeout).String())
			if w.Count(record.Failed, record.TimedOut) == 0 {
				cause = document.Muted.Text("no failures")
			}
			row := append(document.Texts(name, variant.Name, statusesText(w.Statuses())), cause)
			if anyResent {
				row = append(row, figureCell(format.Count(w.Count(record.Resent))))
			}
			s.table.Add(row...)
		}
	}
	return s
}

func anyHasStatuses(runs []*runView) bool {
	return slices.ContainsFunc(runs, func(run *runView) bool { return run.hasStatuses })
}

// statusesText lists the commonest statuses first.
func statusesText(counts map[string]int64) string {
	if len(counts) == 0 {
		return "no answer"
	}
	statuses := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, status := range statuses[:min(len(statuses), maxStatuses)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", status, format.Count(counts[status])))
	}
	if len(statuses) > maxStatuses {
		parts = append(parts, fmt.Sprintf("%d more in result.json", len(statuses)-maxStatuses))
	}
	return strings.Join(parts, ", ")
}

// causeSentence words the leading cause of some runs' failures. It is empty if they recorded no causes.
func causeSentence(cause verdict.Cause, runs ...*runView) string {
	if cause.Count == 0 || !anyHasStatuses(runs) {
		return ""
	}
	return "leading cause of failures: " + cause.String()
}
