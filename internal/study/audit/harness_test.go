package audit

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/scenarios"
)

// The tests of the checks run whole audits on a fake clock, of a service (service_test.go) whose Redis and database
// are simulated (simulation_test.go). So they are quick, and a busy machine cannot change a result.

// A checkCase is a change to the sound service, and what one check must then find.
type checkCase struct {
	name     string
	change   func(*service) // may be nil
	want     finding.Status
	evidence string // a part of it, such as a count; may be empty
}

// testCheck audits each case's service for one check.
func testCheck(t *testing.T, check string, cases []checkCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := soundService()
			if c.change != nil {
				c.change(s)
			}
			found := s.audit(t, check)
			if found.Stopped != "" {
				t.Fatalf("the audit stopped: %s", found.Stopped)
			}
			expectCheck(t, found, check, c.want, c.evidence)
		})
	}
}

func expectCheck(t *testing.T, found finding.Audit, check string, want finding.Status, evidence string) {
	t.Helper()
	i := slices.IndexFunc(found.Checks, func(c finding.Check) bool { return c.Name == check })
	if i < 0 {
		t.Fatalf("there is no result for %s", check)
	}
	got := found.Checks[i]
	if got.Status != want || !strings.Contains(got.Evidence, evidence) {
		t.Errorf("%s: got %s: %s\nwant %s, with %q", check, got.Status, got.Evidence, want, evidence)
	}
	if got.Status == finding.Fail && (got.Plot == nil || got.Fix == "" || got.Scenario == "") {
		t.Errorf("%s failed without a plot, a fix or a scenario: %+v\nnotes: %q", check, got, found.Notes)
	}
}

// audit runs the named checks, or all of them. Afterwards the service's state shows what it was sent.
func (s *service) audit(t *testing.T, checks ...string) (found finding.Audit) {
	t.Helper()
	dir := t.TempDir()
	setup := Setup{
		Runner: runner.New(runner.Options{}), Document: s.document(), Rate: s.rate, Only: checks,
		Dir: func(string) string { return dir },
		Progress: func(doing string) {
			s.locked(func() { s.doing = doing })
		},
	}
	defer setup.Runner.Close()
	synctest.Test(t, func(t *testing.T) {
		s.start()
		var err error
		found, _, err = runIn(t.Context(), s.environment(), setup, rand.New(rand.NewPCG(1, 2)))
		testenv.NoError(t, err)
	})
	return found
}

// document gives addresses at which nothing listens or is dialled.
func (s *service) document() scenarios.Document {
	text := `
target: {url: "http://127.0.0.1:1/items/{key}"}
data: {products: 1000}
traffic: {` + s.traffic + `}
proxies:
  redis: {listen: "127.0.0.1:2", upstream: "127.0.0.1:3"}
`
	if s.databaseProxy {
		text += `  database: {listen: "127.0.0.1:4", upstream: "127.0.0.1:5"}`
	}
	document := testenv.Must(scenarios.Parse("simulated.yaml", ".", []byte(text)))
	return testenv.Must(document.Set(s.sets...))
}

func (s *service) environment() environment {
	return environment{
		open: func(ctx context.Context, _ *scenarios.Scenario, run system.Run) (session, system.Info, error) {
			run.OnProxies(s.targets)
			if s.onStart != nil {
				s.onStart(ctx)
			}
			return s.simulation, system.Info{}, nil
		},
		// The watch for stalls lasts just as long as an experiment.
		watchForStalls: func() func() time.Duration {
			s.locked(func() { s.check = strings.TrimPrefix(s.doing, "Checking ") })
			return func() time.Duration {
				s.locked(func() { s.check = "" })
				return s.stall()
			}
		},
		watchIdleTime: func() func() bool { return func() bool { return s.machineIsFull } },
	}
}

func TestASoundServicePassesEveryCheck(t *testing.T) {
	t.Parallel()
	found := soundService().audit(t)
	for _, check := range Names() {
		expectCheck(t, found, check, finding.Pass, "")
	}
}
