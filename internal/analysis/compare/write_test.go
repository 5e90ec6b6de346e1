package compare

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"regexp"
	"strings"
	"testing"
)

func output(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + text.String())
	return text.String()
}

func TestWritersKeepNamesAsText(t *testing.T) {
	const name = "x`|<b>&\n# @team\x1b[31m"
	rec := twoVariants(name)
	r, err := Compare(Side{rec, "after", "main"}, Side{rec, name, name}, Limits{})
	if err != nil {
		t.Fatal(err)
	}

	text := output(t, r.WriteText)
	if strings.Contains(text, "\x1b") || !strings.HasSuffix(text, "\nregression\n") || !regexp.MustCompile(`db_demand +300/s +344/s +\+15%`).MatchString(text) {
		t.Error("wrong text")
	}

	prose := regexp.MustCompile("`[^`\n]+`").ReplaceAllString(output(t, r.WriteMarkdown), "")
	if strings.ContainsAny(prose, "`<@\x1b") || !strings.Contains(prose, "| db_demand | 300/s | 344/s | +15% |") {
		t.Error("wrong Markdown")
	}

	var suite struct {
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Failed   []struct{} `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(output(t, r.WriteJUnit)), &suite); err != nil || suite.Tests != 11 || suite.Failures != 2 || len(suite.Failed) != 2 {
		t.Errorf("wrong JUnit: %+v, %v", suite, err)
	}

	var back Result
	if err := json.Unmarshal([]byte(output(t, r.WriteJSON)), &back); err != nil || back.New != name || int(*back.Rows[0].New) != 344 {
		t.Errorf("wrong JSON: %v", err)
	}
}

func TestOneRunHasNoInterval(t *testing.T) {
	s := newSimulator()
	r := compared(t, s.record(usual, 1), s.record(usual, 1))
	if r.Verdict.ExitCode() != 3 || !strings.Contains(output(t, r.WriteJSON), `"low": null`) || !strings.Contains(output(t, r.WriteText), "--repeat 5") {
		t.Error("one run was judged")
	}
}

func TestANoisyPassSaysSo(t *testing.T) {
	r := Result{Verdict: Pass, Rows: []Row{{Metric: "p99", Scope: WholeRun, Status: Noisy}}}
	for _, write := range []func(io.Writer) error{r.WriteText, r.WriteMarkdown, r.WriteJUnit} {
		if !strings.Contains(output(t, write), "too noisy to judge") {
			t.Error("a clean pass")
		}
	}
}
