package report

import (
	"encoding/xml"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/report/verdict"
)

// Each run is a suite, with a case for its verdict and one for each check.
type (
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		junitCounts
		Cases []junitCase `xml:"testcase"`
	}
	junitCounts struct {
		Name     string  `xml:"name,attr"`
		Tests    int     `xml:"tests,attr"`
		Failures int     `xml:"failures,attr"`
		Errors   int     `xml:"errors,attr"`
		Skipped  int     `xml:"skipped,attr"`
		Time     float64 `xml:"time,attr"`
	}
	junitCase struct {
		Name    string        `xml:"name,attr"`
		Class   string        `xml:"classname,attr"`
		Failure *junitMessage `xml:"failure"`
		Error   *junitMessage `xml:"error"`
		Skipped *junitMessage `xml:"skipped"`
		Output  string        `xml:"system-out,omitempty"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

func (v *view) junit() ([]byte, error) {
	all := junitSuites{junitCounts: junitCounts{Name: v.Scenario}}
	for _, run := range v.runs {
		cases := []junitCase{verdictCase(run.judged.Verdict, run.judged.Headline, run.judged.Reasons)}
		for _, check := range run.judged.Checks {
			c, found := junitCase{Name: check.Wanted(), Output: check.Found}, &junitMessage{check.Found, check.String()}
			switch {
			case check.Status == verdict.Missed:
				c.Failure = found
			case check.Status == verdict.NoData && slices.Contains(run.judged.Reasons, check.String()):
				c.Error = found
			case check.Status == verdict.NoData:
				c.Skipped = found
			}
			cases = append(cases, c)
		}
		all.add(v.Scenario+"/"+v.label(run), run.Length().Seconds(), cases)
	}
	if len(v.result.Reasons) > 0 {
		all.add(v.Scenario, 0, []junitCase{verdictCase(v.result.Verdict, "", v.result.Reasons)})
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n")), err
}

func verdictCase(v verdict.Verdict, headline string, reasons []string) junitCase {
	c := junitCase{Name: "verdict", Output: headline}
	switch v {
	case verdict.Fail:
		c.Failure = &junitMessage{reasons[0], strings.Join(reasons, "\n")}
	case verdict.Invalid, verdict.Interrupted:
		c.Error = &junitMessage{string(v) + ": " + reasons[0], strings.Join(reasons, "\n")}
	}
	return c
}

func (all *junitSuites) add(name string, seconds float64, cases []junitCase) {
	suite := junitSuite{junitCounts{Name: name, Time: seconds}, cases}
	all.Time += seconds
	for i, c := range cases {
		cases[i].Class = name
		for _, counts := range []*junitCounts{&suite.junitCounts, &all.junitCounts} {
			switch counts.Tests++; {
			case c.Failure != nil:
				counts.Failures++
			case c.Error != nil:
				counts.Errors++
			case c.Skipped != nil:
				counts.Skipped++
			}
		}
	}
	all.Suites = append(all.Suites, suite)
}
