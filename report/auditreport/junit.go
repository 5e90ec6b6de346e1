package auditreport

import (
	"cmp"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/document"
	"github.com/cachedrill/cachedrill/report/junit"
)

// junit has a case for each check. An audit that stopped early, or that did not pass although no check
// counts against it, gets one more, so that the file is green only if the audit is.
func (c Card) junit() ([]byte, error) {
	var cases []junit.Case
	for _, check := range c.Checks {
		cases = append(cases, junitCase(check))
	}
	isRed := func(test junit.Case) bool { return test.Failure != nil || test.Error != nil }
	if c.stoppedEarly() || c.Verdict != verdict.Pass && !slices.ContainsFunc(cases, isRed) {
		why := format.Plain(cmp.Or(c.Stopped, string(c.Verdict)+": "+Headline(c.Audit)))
		cases = append(cases, junit.Case{Name: "audit", Error: &junit.Message{Message: why}})
	}
	suites := junit.New("cachedrill audit")
	suites.Add(format.Plain(c.Scenario), c.Seconds, cases)
	return suites.XML()
}

func junitCase(check finding.Check) junit.Case {
	evidence := format.Plain(check.Evidence)
	test := junit.Case{Name: check.Name, Output: evidence}
	switch {
	case check.Status == finding.Pass:
	case check.Accepted:
		test.Skipped = &junit.Message{Message: "Accepted: " + evidence}
	case check.Skipped:
		test.Skipped = &junit.Message{Message: evidence}
	case check.Status == finding.Fail:
		details := document.Document{briefFailure(check, ".")}.Text(document.Terminal{})
		test.Failure = &junit.Message{Message: evidence, Text: details}
	default:
		test.Error = &junit.Message{Message: evidence}
	}
	return test
}
