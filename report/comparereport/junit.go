package comparereport

import (
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/compare"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/junit"
)

// verdictStatus is the status of a row that comes to the same as a verdict that is no pass.
var verdictStatus = map[compare.Verdict]compare.Status{
	compare.Regression: compare.Worse,
	compare.TooFewRuns: compare.Unclear,
}

// JUnit has a case for the verdict and one for each row. A regression is a failure; what cannot be told is an error.
func JUnit(r compare.Result) ([]byte, error) {
	summary := strings.Join(append([]string{r.Headline()}, r.Reasons...), "; ")
	cases := []junit.Case{junitCase("verdict", summary, verdictStatus[r.Verdict])}
	for _, row := range r.Rows {
		cases = append(cases, junitCase(row.Cells().Title, row.String(), row.Status))
	}
	name := format.Plain(r.Scenario + " compared")
	suites := junit.New(name)
	suites.Add(name, 0, cases)
	return suites.XML()
}

func junitCase(name, text string, status compare.Status) junit.Case {
	c := junit.Case{Name: format.Plain(name), Output: format.Plain(text)}
	why := &junit.Message{Message: c.Output}
	switch status {
	case compare.Worse:
		c.Failure = why
	case compare.Unclear, compare.NoData, compare.Dead:
		c.Error = why
	case compare.Noisy, compare.TimedOut:
		c.Skipped = why
	}
	return c
}
