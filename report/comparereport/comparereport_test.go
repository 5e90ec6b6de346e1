package comparereport

import (
	"encoding/json"
	"encoding/xml"
	"regexp"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/compare"
	"github.com/cachedrill/cachedrill/record"
)

func output(t *testing.T, render func(compare.Result) ([]byte, error), r compare.Result) string {
	t.Helper()
	text, err := render(r)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("\n%s", text)
	return string(text)
}

func TestWritersKeepNamesAsText(t *testing.T) {
	const name = "x`|<b>&\n# @team\x1b[31m"
	worse := compare.Row{
		Variant: name, Metric: record.DBDemand, Scope: compare.WholeRun, Status: compare.Worse,
		Base: new(300.0), New: new(344.0), Change: new(0.147),
	}
	r := compare.Result{
		Scenario: name, Base: "main", New: name, Verdict: compare.Regression,
		Reasons: []string{worse.String()}, Changes: []string{name}, Notes: []string{name},
		Rows: []compare.Row{worse, {Variant: name, Metric: "p50", Scope: compare.WholeRun, Status: compare.Within}},
	}

	text := Text(r)
	hasFigures := regexp.MustCompile(`db_demand +300/s +344/s +\+15%`).MatchString(text)
	if strings.Contains(text, "\x1b") || !strings.HasSuffix(text, "\nregression\n") || !hasFigures {
		t.Errorf("wrong text:\n%s", text)
	}

	prose := regexp.MustCompile("`[^`\n]+`").ReplaceAllString(output(t, Markdown, r), "")
	if strings.ContainsAny(prose, "`<@\x1b") || !strings.Contains(prose, "| db_demand | 300/s | 344/s | +15% |") {
		t.Error("wrong Markdown")
	}

	var suite struct {
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Failed   []struct{} `xml:"testsuite>testcase>failure"`
	}
	err := xml.Unmarshal([]byte(output(t, JUnit, r)), &suite)
	if err != nil || suite.Tests != 1+len(r.Rows) || suite.Failures != 2 || len(suite.Failed) != 2 {
		t.Errorf("wrong JUnit: %+v, %v", suite, err)
	}

	var back compare.Result
	err = json.Unmarshal([]byte(output(t, JSON, r)), &back)
	if err != nil || back.New != name || int(*back.Rows[0].New) != 344 {
		t.Errorf("wrong JSON: %v", err)
	}
}

func TestAStreamsNameStaysInItsCell(t *testing.T) {
	const columns = 7
	r := compare.Result{Rows: []compare.Row{{Stream: "x`|<b>\t\n@team\x1b[31m", Metric: "p99"}}}
	if text := Text(r); strings.ContainsAny(text, "\x1b\t") {
		t.Errorf("a control character is in:\n%s", text)
	}
	for line := range strings.Lines(output(t, Markdown, r)) {
		inOneSpan := strings.HasPrefix(line, "| `") && strings.Count(line, "`") == 2
		if strings.Contains(line, "@team") && (!inOneSpan || strings.Count(line, "|") != columns+1) {
			t.Errorf("the name breaks out: %s", line)
		}
	}
}

func TestEveryOutputSaysWhatIsInDoubt(t *testing.T) {
	noisy := compare.Row{Metric: "p99", Scope: compare.WholeRun, Status: compare.Noisy}
	for want, r := range map[string]compare.Result{
		"too noisy to judge": {Verdict: compare.Pass, Rows: []compare.Row{noisy}},
		"--repeat 5":         {Verdict: compare.TooFewRuns, Reasons: []string{"run both sides with --repeat 5"}},
	} {
		for _, text := range []string{Text(r), output(t, Markdown, r), output(t, JUnit, r)} {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
}
