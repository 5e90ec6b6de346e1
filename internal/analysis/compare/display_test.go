package compare

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestARowIsWordedInItsUnit(t *testing.T) {
	rec := twoVariants("loose")
	r, err := Compare(Side{Record: rec, Variant: "after"}, Side{Record: rec, Variant: "loose"}, Limits{})
	if err != nil || r.Headline() != "regression" || len(r.Rows) != 10 {
		t.Fatalf("got %+v, %v", r, err)
	}
	if c := r.Rows[0].Cells(); c.Name != "db_demand" || c.Base != "300/s" || c.New != "344/s" || c.Change != "+15%" {
		t.Errorf("got %+v", c)
	}
}

func TestOneRunHasNoInterval(t *testing.T) {
	s := newSimulator()
	r := compared(t, s.record(usual, 1), s.record(usual, 1))
	text, err := json.Marshal(r)
	asksForRepeats := strings.Contains(strings.Join(r.Reasons, "\n"), "--repeat 5")
	if err != nil || r.Verdict.ExitCode() != 3 || !strings.Contains(string(text), `"low":null`) || !asksForRepeats {
		t.Error("one run was judged")
	}
}
