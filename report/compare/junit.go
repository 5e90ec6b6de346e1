package compare

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/cachedrill/cachedrill/report/figure"
)

type (
	junitSuite struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Errors   int         `xml:"errors,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Name    string `xml:"name,attr"`
		Class   string `xml:"classname,attr"`
		Problem *junitProblem
		Output  string `xml:"system-out"`
	}
	junitProblem struct {
		XMLName xml.Name // failure, error or skipped
		Message string   `xml:"message,attr"`
	}
)

// WriteJUnit writes a case for the verdict and one for each row. A regression
// is a failure; what cannot be told is an error.
func (r Result) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: figure.Plain(r.Scenario + " compared")}
	suite.add("verdict", map[Verdict]string{Regression: "failure", TooFewRuns: "error"}[r.Verdict],
		strings.Join(append([]string{r.headline()}, r.Reasons...), "; "))
	for _, row := range r.Rows {
		suite.add(row.title(), map[Status]string{Worse: "failure", Unclear: "error", NoData: "error", Noisy: "skipped"}[row.Status], row.String())
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (s *junitSuite) add(name, problem, text string) {
	c := junitCase{Name: figure.Plain(name), Class: s.Name, Output: figure.Plain(text)}
	if count := map[string]*int{"failure": &s.Failures, "error": &s.Errors, "skipped": &s.Skipped}[problem]; count != nil {
		c.Problem = &junitProblem{xml.Name{Local: problem}, c.Output}
		*count++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}
