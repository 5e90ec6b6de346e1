package endpoint

import (
	"testing"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
)

func TestAStreamsRulesComeBeforeTheTargets(t *testing.T) {
	h := settings.Must[HTTP](`{url: "http://h", outcomes: [{status: 404, is: wrong}, {status: 302, is: ok}]}`)
	scraper := loadgen.Stream{Request: ownRequest(`outcomes: [{status: 404, is: not_found}]`)}
	for _, c := range []struct {
		stream loadgen.Stream
		status int
		want   loadgen.Outcome
	}{{scraper, 404, loadgen.NotFound}, {scraper, 302, loadgen.OK}, {loadgen.Stream{}, 404, loadgen.Wrong}} {
		rules, err := newRuleSet(h.rulesFor(c.stream))
		if err != nil {
			t.Fatal(err)
		}
		if got := rules.judge(&loadgen.Request{}, c.status, nil); got != c.want {
			t.Errorf("%d with %+v is outcome %d, want %d", c.status, c.stream.Request, got, c.want)
		}
	}
}

func TestWhichRulesDecideA404(t *testing.T) {
	for rule, want := range map[string]bool{
		`{status: 404, is: not_found}`:                      true,
		`{status: 4xx, is: ok}`:                             true,
		`{status: 404, is: wrong}`:                          true,
		`{status: 404, body_contains: gone, is: not_found}`: true,
		`{status: 404, body_contains: nginx, is: wrong}`:    false,
		`{status: 410, is: not_found}`:                      false,
		`{body_contains: loading, is: degraded}`:            false,
	} {
		own := ownRequest("outcomes: [" + rule + "]")
		ofStream := HTTP{}.Decides404(loadgen.Stream{Request: own})
		ofTarget := HTTP{Outcomes: own.Outcomes}.Decides404(loadgen.Stream{})
		if ofStream != want || ofTarget != want {
			t.Errorf("%s: %v in a stream and %v in the target, want %v", rule, ofStream, ofTarget, want)
		}
	}
}

func TestOutcomeRules(t *testing.T) {
	rules, err := newRuleSet(settings.Must[HTTP](`
url: http://h
outcomes:
  - {status: 200, body_contains: loading, is: degraded}
  - {status: 200, body_lacks: "id={key};", is: wrong}
  - {status: 3xx, is: ok}`).Outcomes)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status int
		body   string
		want   loadgen.Outcome
	}{
		{200, "still loading", loadgen.Degraded},
		{200, "id=77;", loadgen.Wrong},
		{200, "id=7;", loadgen.OK},
		{201, "", loadgen.OK},
		{302, "", loadgen.OK},
		{404, "loading", loadgen.NotFound},
		{429, "", loadgen.Failed},
		{500, "", loadgen.Failed},
	} {
		if got := rules.judge(&loadgen.Request{ID: 7}, c.status, []byte(c.body)); got != c.want {
			t.Errorf("%d %q is outcome %d, want %d", c.status, c.body, got, c.want)
		}
	}
}

func ownRequest(yaml string) *loadgen.StreamRequest {
	return new(settings.Must[loadgen.StreamRequest](yaml))
}
