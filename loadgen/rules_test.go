package loadgen

import (
	"testing"

	"github.com/cachedrill/cachedrill/internal/settings"
)

func TestAStreamsRulesComeBeforeTheTargets(t *testing.T) {
	h := settings.Must[HTTP](`{url: "http://h", outcomes: [{status: 404, is: wrong}, {status: 302, is: ok}]}`)
	scraper := Stream{Request: ownRequest(`outcomes: [{status: 404, is: not_found}]`)}
	for _, c := range []struct {
		stream Stream
		status int
		want   Outcome
	}{{scraper, 404, NotFound}, {scraper, 302, OK}, {Stream{}, 404, Wrong}} {
		rules, err := newRuleSet(h.rulesFor(c.stream))
		if err != nil {
			t.Fatal(err)
		}
		if got := rules.judge(&Request{}, c.status, nil); got != c.want {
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
		ofStream, ofTarget := HTTP{}.Decides404(Stream{Request: own}), HTTP{Outcomes: own.Outcomes}.Decides404(Stream{})
		if ofStream != want || ofTarget != want {
			t.Errorf("%s: %v in a stream and %v in the target, want %v", rule, ofStream, ofTarget, want)
		}
	}
}
