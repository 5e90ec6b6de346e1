package compare

import (
	"io"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/junit"
)

// WriteJUnit writes a case for the verdict and one for each row. A regression
// is a failure; what cannot be told is an error.
func (r Result) WriteJUnit(w io.Writer) error {
	summary := strings.Join(append([]string{r.headline()}, r.Reasons...), "; ")
	cases := []junit.Case{junitCase("verdict", summary, map[Verdict]Status{Regression: Worse, TooFewRuns: Unclear}[r.Verdict])}
	for _, row := range r.Rows {
		cases = append(cases, junitCase(row.title(), row.String(), row.Status))
	}
	name := format.Plain(r.Scenario + " compared")
	all := junit.New(name)
	all.Add(name, 0, cases)
	text, err := all.XML()
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func junitCase(name, text string, status Status) junit.Case {
	c := junit.Case{Name: format.Plain(name), Output: format.Plain(text)}
	switch why := (&junit.Message{Message: c.Output}); status {
	case Worse:
		c.Failure = why
	case Unclear, NoData, Dead:
		c.Error = why
	case Noisy, TimedOut:
		c.Skipped = why
	}
	return c
}
