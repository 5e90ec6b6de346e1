package auditreport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Headline is the result in a few words, such as "5 of 12 checks failed".
func Headline(found finding.Audit) string {
	c := Card{Audit: found}
	failed, passed, unknown := len(c.failures()), len(c.withStatus(finding.Pass)), len(c.withStatus(finding.Unknown))
	accepted := len(slices.DeleteFunc(c.failures(), func(check finding.Check) bool { return !check.Accepted }))
	all := countOf(len(c.Checks), "check")

	var headline string
	switch {
	case len(c.Checks) == 0:
		return "no check was run"
	case failed > 0:
		headline = fmt.Sprintf("%d of %s failed", failed, all)
	default:
		headline = fmt.Sprintf("%d of %s passed", passed, all)
	}
	if accepted > 0 {
		headline += fmt.Sprintf(" (%d accepted)", accepted)
	}
	if unknown > 0 {
		headline += fmt.Sprintf(", %d unknown", unknown)
	}
	if c.stoppedEarly() {
		headline += "; stopped early"
	}
	return headline
}

func (c Card) stoppedEarly() bool { return c.Stopped != "" || c.Verdict == verdict.Interrupted }

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return format.Count(int64(n)) + " " + noun
}

// subject says what was audited, and at what load.
func (c Card) subject() string {
	parts := []string{c.Environment.Service}
	if c.Variant != "" && c.Variant != "default" {
		parts = append(parts, "variant "+c.Variant)
	}
	if c.Baseline != nil {
		parts = append(parts, format.Number(c.Baseline.Rate)+" requests/s")
	}
	parts = append(parts, "took "+format.LongTime(c.Seconds))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
