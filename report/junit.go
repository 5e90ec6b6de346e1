package report

import (
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/report/junit"
)

// junit makes each run a suite, with a case for its verdict and one for each check.
func (v *view) junit() ([]byte, error) {
	suites := junit.New(v.Scenario)
	for _, run := range v.runs {
		first := verdictCase(run.judged.Verdict, run.judged.Headline, run.judged.Reasons)
		cause := verdict.LeadingFailure(run.windows.whole(), v.Timeout)
		if sentence := causeSentence(cause, run); sentence != "" {
			first.Output += "\n" + sentence
		}
		cases := []junit.Case{first}
		// An implied check alone must not show as a passed test.
		if run.judged.Verdict != verdict.NotJudged {
			for _, check := range run.judged.Checks {
				cases = append(cases, checkCase(check))
			}
		}
		suites.Add(v.Scenario+"/"+v.label(run), run.Length().Seconds(), cases)
	}
	if len(v.result.Reasons) > 0 {
		suites.Add(v.Scenario, 0, []junit.Case{verdictCase(v.result.Verdict, "", v.result.Reasons)})
	}
	return suites.XML()
}

func checkCase(check verdict.Check) junit.Case {
	c := junit.Case{Name: check.Wanted(), Output: check.Found}
	found := &junit.Message{Message: check.Found, Text: check.String()}
	switch {
	case check.Status == verdict.Missed:
		c.Failure = found
	case check.Status == verdict.NoData && check.Invalidates:
		c.Error = found
	case check.Status == verdict.NoData:
		c.Skipped = found
	}
	return c
}

func verdictCase(v verdict.Verdict, headline string, reasons []string) junit.Case {
	c := junit.Case{Name: "verdict", Output: headline}
	switch v {
	case verdict.NotJudged:
		c.Skipped = &junit.Message{Message: headline, Text: "No expectation was judged."}
	case verdict.Fail:
		c.Failure = &junit.Message{Message: reasons[0], Text: strings.Join(reasons, "\n")}
	case verdict.Invalid, verdict.Interrupted:
		c.Error = &junit.Message{Message: string(v) + ": " + reasons[0], Text: strings.Join(reasons, "\n")}
	}
	return c
}
