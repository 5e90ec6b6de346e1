package repro

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

var (
	timelineChecks = []string{
		"stampede", "cancelled_fill", "absent_random", "redis_down", "redis_silent", "redis_slow",
	}
	redisChecks = timelineChecks[3:]
	allChecks   = slices.Concat(timelineChecks,
		[]string{"absent_repeated", "same_ttl", "db_flood", "db_slow", "cold_start", "stale_fill"})
)

const drill = `
duration: 30s
target:
  url: "http://127.0.0.1:8080/products/{key}"
  headers: {Authorization: "Bearer ${REPRO_TOKEN}"}
  command: [./serve, "--motto=a: b # c"]
proxies:
  redis: {listen: "127.0.0.1:26379"}
  database: {listen: "127.0.0.1:25432", upstream: "127.0.0.1:5432"}
traffic:
  shoppers:
    rate: 5k
    writes: 1%
    keys: {file: keys.txt}
    request: {body: "{\"id\": \"{key}\"}\n# {{.Rate}}\n", outcomes: [{status: 410, is: not_found}]}
faults: [{at: 1s, kind: flush}]
`

// auditedShop gives the facts of a service that suits every timeline. Its files are in the folder shop.
func auditedShop(t *testing.T, sets ...string) Facts {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("REPRO_TOKEN", "value-of-the-variable")
	for _, dir := range []string{"shop", "result"} {
		if err := os.Mkdir(dir, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{"drill.yaml": drill, "keys.txt": "a\nb\n", "serve": "#!/bin/sh\n"} {
		if err := os.WriteFile(filepath.Join("shop", name), []byte(text), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	document := testenv.Must(testenv.Must(scenarios.Open("shop/drill.yaml")).Set(sets...))
	s := testenv.Must(document.ForAudit().Resolve(scenarios.Options{}))
	return Facts{
		Scenario: s, Reads: s.Traffic[0], Rebuilds: 40,
		Keys: []string{"a, b", "null", "#c: [d]\n"}, RebuiltKey: "e", AbsentKeys: []string{"1500000000"},
		Baseline: finding.Baseline{
			Rate: 200, UncachedRate: 100,
			Cached:  finding.RequestCost{Latency: 0.001, Lookups: 1, Queries: new(0.0)},
			Rebuild: &finding.RequestCost{Latency: 0.005, Lookups: 1, Queries: new(1.0)},
		},
	}
}

// written saves a check's file and reads it back, with all the checks that `cachedrill check` makes.
func written(t *testing.T, check string, facts Facts) *scenarios.Scenario {
	t.Helper()
	name := testenv.Must(Write("result", check, facts))
	document := testenv.Must(scenarios.Open(filepath.Join("result", name)))
	s, err := document.Resolve(scenarios.Options{})
	if err == nil {
		err = system.Check(s, record.Shard{Count: 1})
	}
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, document.Text)
	}
	return s
}

func TestATimelineIsWrittenOnlyWhereItIsFaithful(t *testing.T) {
	except := func(checks ...string) []string {
		return slices.DeleteFunc(slices.Clone(timelineChecks), func(c string) bool { return slices.Contains(checks, c) })
	}
	for _, c := range []struct {
		name      string
		sets      []string
		change    func(*Facts)
		timelines []string
	}{
		{name: "a plain service", timelines: timelineChecks},
		{name: "no command", sets: []string{"target.command=[]"}},
		{name: "placeholders", sets: []string{"target.outcomes=[{status: 203, is: degraded}]"}},
		{name: "a trace", sets: []string{"traffic.shoppers.keys={trace: keys.txt}"}},
		{name: "a local cache", change: func(f *Facts) { f.Baseline.LocalCache = true }},
		{name: "a secret in a key", change: func(f *Facts) { f.Keys[0] = "/a?token=hunter2hunter2" }},
		{name: "its own Redis", sets: []string{"proxies.redis.upstream=127.0.0.1:6379"}, timelines: redisChecks},
		{name: "a warm-up", change: func(f *Facts) { f.Baseline.Preloaded = true }, timelines: redisChecks},
		{name: "no count of queries", change: func(f *Facts) { f.Baseline.Cached.Queries = nil }, timelines: redisChecks},
		{name: "cached reads query", change: func(f *Facts) { *f.Baseline.Cached.Queries = 1 }, timelines: redisChecks},
		{name: "slow reads", change: func(f *Facts) { f.Baseline.Cached.Latency = 0.05 }},
		{name: "one key", change: func(f *Facts) { f.RebuiltKey = "" }, timelines: redisChecks},
		{name: "few workers", change: func(f *Facts) { f.Rebuilds = 4 }, timelines: except("stampede")},
		{name: "patient clients", sets: []string{"timeout=3s"}, timelines: except("cancelled_fill")},
		{name: "text keys", change: func(f *Facts) { f.AbsentKeys[0] = "no-such" }, timelines: except("absent_random")},
	} {
		t.Run(c.name, func(t *testing.T) {
			facts := auditedShop(t, c.sets...)
			if c.change != nil {
				c.change(&facts)
			}
			for _, check := range allChecks {
				s := written(t, check, facts)
				isTimeline := len(s.Audit) == 0 && len(s.Variants[0].Expect) > 0
				isCheck := slices.Equal(s.Audit, []string{check})
				if want := slices.Contains(c.timelines, check); isTimeline != want || isCheck == want {
					t.Errorf("want a timeline: %v, but got:\n%s", want, s.Document.Text)
				}
			}
		})
	}
}

func TestATimelineSendsTheUsersReadsAndNoWrite(t *testing.T) {
	facts := auditedShop(t)
	for _, check := range timelineChecks {
		s := written(t, check, facts)
		if got := s.Variants[0].Target; got.Dir != "shop" || !slices.Equal(got.Command, facts.target().Command) {
			t.Errorf("%s runs %q in %s", check, got.Command, got.Dir)
		}
		for _, stream := range s.Traffic {
			request := stream.Request
			if stream.Writes > 0 || request.Body != facts.Reads.Request.Body || request.Outcomes[0].Status != "410" {
				t.Errorf("%s: %s has writes %v and the request %+v", check, stream.Name, stream.Writes, request)
			}
		}
	}
	if got := written(t, "redis_down", facts).Traffic[0].Keys.IDs; !slices.Equal(got, facts.Keys) {
		t.Errorf("the keys %q are read back as %q", facts.Keys, got)
	}
}

func TestAnOutageOutlastsTheTimeoutOfEachJudgedRead(t *testing.T) {
	for _, timeout := range []string{"200ms", "1s", "1.4s", "5s"} {
		s := written(t, "redis_silent", auditedShop(t, "timeout="+timeout))
		lastDeadline := s.Phases["ending"] + s.Timeout
		if fault := s.Faults[0]; fault.At+fault.For <= lastDeadline || fault.At+fault.For >= s.Duration {
			t.Errorf("with a timeout of %s, the file is:\n%s", timeout, s.Document.Text)
		}
	}
}

func TestACheckIsRunOnWhatTheAuditWasGiven(t *testing.T) {
	facts := auditedShop(t, "audit=[stampede, db_slow]", "audit_rate=10")
	facts.GivenRate = 12.5
	s := written(t, "stale_fill", facts)
	sameReads := func(a, b loadgen.Stream) bool { return a.Keys.File == b.Keys.File && a.Writes == b.Writes }
	if s.AuditRate != 12.5 || s.PeakRate() != 5000 || !slices.EqualFunc(s.Traffic, facts.Scenario.Traffic, sameReads) {
		t.Errorf("the file is:\n%s", s.Document.Text)
	}
}

func TestNoFileHoldsASecret(t *testing.T) {
	const password = "hunter2hunter2"
	for _, set := range []string{
		"description=Nothing is written out.",
		"target.headers.X-Api-Key=" + password,
		"target.env.DB_PASSWORD=" + password,
		"target.command=[./serve, --db, 'postgres://shop:" + password + "@db/shop']",
		"traffic.shoppers.request.headers.Cookie=" + password,
		"proxies.redis.upstream=redis://:" + password + "@127.0.0.1:6379",
	} {
		facts := auditedShop(t, set)
		for _, check := range allChecks {
			text := string(written(t, check, facts).Document.Text)
			leaks := strings.Contains(text, password) || strings.Contains(text, "value-of-the-variable")
			saysHidden := strings.HasPrefix(text, "# Secrets are hidden")
			if leaks || saysHidden != strings.Contains(set, password) || !strings.Contains(text, "${REPRO_TOKEN}") {
				t.Errorf("with %s, the file is:\n%s", set, text)
			}
		}
	}
}
