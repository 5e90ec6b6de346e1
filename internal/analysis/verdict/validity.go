package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// judgeEnding marks down a run that did not go its whole length.
func (r *Run) judgeEnding(h *record.Header, run *record.Run) {
	after := fmt.Sprintf("after %s of %s", format.Instant(run.Length()), format.Instant(h.Duration))
	switch {
	case run.Ending == record.Lost:
		r.downgrade(Interrupted, "the record breaks off "+after)
	case run.Ending == record.Interrupted:
		r.downgrade(Interrupted, "interrupted "+after)
	case run.Ending == record.Aborted:
		r.downgrade(Fail, "stopped by an abort rule "+after)
	case run.Length() < h.Duration && len(run.Problems) == 0:
		r.downgrade(Invalid, "the run ended "+after)
	}
}

// judgeValidity looks for what makes a run say nothing about its target.
func (r *Run) judgeValidity(h *record.Header, run *record.Run, whole *record.Window) {
	for _, problem := range run.Problems {
		r.downgrade(Invalid, problem)
	}
	for _, f := range run.Faults {
		if f.Error != "" {
			name := cmp.Or(f.Name, f.Kind)
			r.downgrade(Invalid, fmt.Sprintf("fault %s at %s: %s", name, format.Instant(f.Planned), f.Error))
		}
	}
	if offered, ended := whole.Count(record.Offered), whole.Count(record.Outcomes...); offered != ended {
		r.downgrade(Invalid, fmt.Sprintf("%s requests were offered, but their outcomes add up to %s",
			format.Count(offered), format.Count(ended)))
	}
	if shortfall := generatorShortfall(h, whole, 99); shortfall != "" {
		r.downgradeForGenerator(shortfall)
	}
}

// unanswered says what became of requests that got no answer.
func unanswered(w *record.Window) string {
	var parts []string
	ways := []record.Metric{record.Failed, record.Refused, record.Reset, record.Malformed, record.TimedOut, record.Unsent}
	for _, m := range ways {
		if n := w.Count(m); n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", m, format.Count(n)))
		}
	}
	return strings.Join(parts, ", ")
}
