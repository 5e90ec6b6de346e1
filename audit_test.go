package cachedrill_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill"
)

func TestAnAuditsMistakesAreRefused(t *testing.T) {
	handler := http.NotFoundHandler()
	for want, audit := range map[string]cachedrill.Audit{
		"needs a URL or a scenario": {},
		"URL is a path":             {Handler: handler},
		"either Handler or Command": {Handler: handler, URL: "/{key}", Command: []string{"./shop"}},
		"give --redis-listen":       {Handler: handler, URL: "/{key}"},
		"either Scenario or YAML":   {Scenario: "shop.yaml", YAML: "{}"},
	} {
		if _, err := audit.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := cachedrill.Drill{YAML: "audit: [stampede]"}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "cachedrill.Audit") {
		t.Errorf("a Drill of an audit's scenario gave %v", err)
	}
}

func TestAnAuditsErrNamesWhatCountsAgainstIt(t *testing.T) {
	var result cachedrill.AuditResult
	result.Verdict = cachedrill.Fail
	result.Checks = []cachedrill.AuditCheck{
		{Name: "stampede", Status: cachedrill.CheckFailed, Evidence: "It ran 40 queries.", Fix: "Rebuild once."},
		{Name: "same_ttl", Status: cachedrill.CheckFailed, Accepted: true},
		{Name: "db_slow", Status: cachedrill.CheckUnknown, Skipped: true},
		{Name: "redis_down", Status: cachedrill.CheckPassed},
	}
	const want = "audit: fail: 2 of 4 checks failed (1 accepted), 1 unknown\n" +
		"stampede: fail: It ran 40 queries. Rebuild once."
	if err := result.Err(); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
