package compare

import (
	"slices"
	"strings"
)

// Headline is the verdict, with what a pass could not rule out.
func (r Result) Headline() string {
	var noisy []string
	for _, row := range r.Rows {
		if row.Status == Noisy {
			noisy = append(noisy, string(row.Metric))
		}
	}
	if r.Verdict == Pass && len(noisy) > 0 {
		slices.Sort(noisy)
		return "pass, though small changes in " + strings.Join(slices.Compact(noisy), ", ") + " were too noisy to judge"
	}
	return string(r.Verdict)
}

// Cells are the parts of a row in words, as its String has them.
type Cells struct{ Title, Name, Base, New, Change, Interval, Tolerance string }

// Cells words the row for a table.
func (r Row) Cells() Cells {
	return Cells{r.title(), r.name(), r.baseText(), r.newText(), r.change(), r.interval(), r.tolerance()}
}
