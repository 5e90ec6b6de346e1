package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/study/audit/repro"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// maxAttempts is how often a check is made while its experiment is spoiled by chance.
const maxAttempts = 3

// An auditor is one audit, from the start of its service to its end. Only one goroutine uses it.
type auditor struct {
	Setup
	scenario *scenarios.Scenario
	dir      string
	env      environment
	session  session
	client   *client
	wire     *wireLog
	hider    *hider
	keys     *keyPool
	// random is seeded anew for each audit. A service that outlives one must not meet the same keys in the next,
	// or it would answer from what it cached then.
	random *rand.Rand

	baseline baseline
	facts    repro.Facts // what the checks have learnt for the scenarios that reproduce them
	finding  finding.Audit
}

// Run starts the service, audits it and stops it. It returns the finding, and the folder that it made.
// An error means that there is no finding. If ctx ends, the finding holds the checks done so far.
func Run(ctx context.Context, setup Setup) (finding.Audit, string, error) {
	return runIn(ctx, setup.realEnvironment(), setup, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
}

func runIn(ctx context.Context, env environment, setup Setup, random *rand.Rand) (finding.Audit, string, error) {
	began := time.Now()
	a := &auditor{Setup: setup, env: env, wire: newWireLog(), random: random}
	if err := a.start(ctx); err != nil {
		return finding.Audit{}, "", setup.Document.Secrets().HideError(err)
	}
	defer a.session.Close()
	if err := os.MkdirAll(a.dir, 0o777); err != nil {
		return finding.Audit{}, "", system.AsInputError(err)
	}

	err := a.learn(ctx)
	if err == nil {
		a.findMaskedLocalCache()
		a.finding.Baseline = a.describeBaseline()
		err = a.runChecks(ctx)
	}
	a.conclude(ctx, err)
	a.finding.Seconds = time.Since(began).Seconds()
	return a.finding, a.dir, nil
}

// start opens the session, unless it returns an error.
func (a *auditor) start(ctx context.Context) (err error) {
	a.scenario, err = a.prepare(ctx)
	if err != nil {
		return err
	}
	a.dir = a.Dir(a.scenario.Name)
	if err := record.Vacant(a.dir); err != nil {
		return system.AsInputError(err)
	}
	a.client, err = newClient(a.scenario)
	if err != nil {
		return system.AsInputError(err)
	}
	a.keys, err = newKeyPool(a.client.plan, a.client.reads, a.random)
	if err != nil {
		return system.AsInputError(err)
	}

	a.progress("Starting the proxies and the service")
	run := system.Run{Plan: a.client.plan, Generator: a.client.generator, OnProxies: a.wire.attach}
	var info system.Info
	a.session, info, err = a.env.open(ctx, a.scenario, run)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w. A proxy needs that address for itself: stop what listens there, or give --redis-listen "+
			"and --db-listen free ports and point the service at them", err)
	}
	if err != nil {
		return err
	}
	a.client.driver = a.session.Driver()
	a.finding.Study = finding.Study{
		Format: record.Format, Scenario: a.scenario.Name, Variant: a.scenario.Variants[0].Name,
		Environment: info.Environment, Notes: info.Notes,
	}
	return nil
}

func (a *auditor) progress(doing string) {
	if a.Progress != nil {
		a.Progress(doing)
	}
}

func (a *auditor) note(text string, args ...any) {
	a.finding.Notes = append(a.finding.Notes, a.hideSecrets(fmt.Sprintf(text, args...)))
}

func (a *auditor) hideSecrets(text string) string { return a.scenario.Document.Secrets().Hide(text) }

func (a *auditor) isWanted(c check) bool { return len(a.Only) == 0 || slices.Contains(a.Only, c.name) }

// runChecks returns an error if it could not go on.
func (a *auditor) runChecks(ctx context.Context) error {
	previous := "the calm traffic"
	for _, c := range inRunOrder() {
		if !a.isWanted(c) {
			continue
		}
		if lacking := a.lacks(c); lacking != "" {
			a.addCheck(c, result{status: finding.Unknown, evidence: lacking, skipped: len(a.Only) == 0}, 0)
			continue
		}
		began := time.Now()
		found, err := a.runCheck(ctx, c, previous)
		if err != nil {
			return err
		}
		a.addCheck(c, found, time.Since(began))
		previous = "the " + c.name + " check"
	}
	return nil
}

// lacks says what a check needs that the audit was not given, or is empty.
func (a *auditor) lacks(c check) string {
	switch {
	case c.needsDatabase && !a.hasDatabase():
		return "It needs the database's queries. " + supplyDatabase
	case c.needsWrite && a.client.writes == nil:
		return "It needs a request that changes an item. Give --write 'PUT /path/{key}', " +
			"or a stream with writes."
	}
	return ""
}

const supplyDatabase = "Give --db-listen and --db, or proxies.database, and point the service at that proxy."

func (a *auditor) hasDatabase() bool { return a.scenario.Proxies.Database != nil }

// runCheck makes a check's experiment on a healthy service, and again if it was spoiled.
func (a *auditor) runCheck(ctx context.Context, c check, previous string) (found result, err error) {
	for range maxAttempts {
		if err := a.awaitHealthy(ctx, previous); err != nil {
			return result{}, err
		}
		if c.needsDatabase && a.baseline.noRebuildQuery != "" {
			return unknown("%s", a.baseline.noRebuildQuery), nil
		}
		a.progress("Checking " + c.name)
		a.wire.reset()
		stopWatching, wasFull := a.env.watchForStalls(), a.env.watchIdleTime()
		found = c.run(a, ctx)
		stall := stopWatching()
		if err := cmp.Or(ctx.Err(), a.client.err()); err != nil {
			return result{}, err
		}
		found = a.doubt(found, stall)
		if found.restsOnTimeouts && wasFull() {
			found = spoiled("Some reads were too slow, but the machine had no processor time to spare. " +
				"Run the audit on a quieter one, or at a lower --rate.")
		}
		if !found.spoiled {
			break
		}
		previous = "the " + c.name + " check"
	}
	return found, nil
}

// doubt takes back a result that something beside the experiment may have caused.
func (a *auditor) doubt(found result, stall time.Duration) result {
	switch {
	case stall > maxStall:
		return spoiled("cachedrill was itself held up for %s. Run the audit on a quieter machine.", format.Duration(stall))
	case a.wire.overflowed():
		return unknown("Too much other traffic passed the proxies. Audit a copy of the service that nobody else uses.")
	case a.session.RedisDoubt() != "":
		return unknown("The experiment could not be followed, as %s.", a.session.RedisDoubt())
	case found.status == finding.Pass && a.session.Err() != nil:
		return unknown("The experiment was cut short: %v.", a.session.Err())
	}
	return found
}

func (a *auditor) addCheck(c check, found result, took time.Duration) {
	checked := finding.Check{
		Name: c.name, Title: c.title, Status: found.status, Evidence: a.hideSecrets(found.evidence),
		Skipped: found.skipped, Accepted: slices.Contains(a.Accept, c.name), Seconds: took.Seconds(),
	}
	if found.status == finding.Fail {
		checked.Fix, checked.Reference, checked.Plot = c.fix, c.reference, found.plot
		checked.Scenario = a.writeScenario(c.name, found)
	}
	a.finding.Checks = append(a.finding.Checks, checked)
	if a.Checked != nil {
		a.Checked(checked)
	}
}

func (a *auditor) writeScenario(check string, found result) (file string) {
	facts := a.facts
	facts.EludesTimeline = found.eludesTimeline
	facts.Scenario, facts.Baseline, facts.GivenRate = a.scenario, *a.finding.Baseline, a.Rate
	facts.Reads, facts.Keys = a.client.reads, a.keys.warm
	if probes := a.baseline.rebuildProbes; len(probes) > 0 {
		facts.RebuiltKey = probes[0].answers[0].Key
	}
	file, err := repro.Write(a.dir, check, facts)
	if err != nil {
		a.note("The scenario for %s could not be written: %v.", check, err)
	}
	return file
}

// conclude adds the checks that were not reached, and the verdict. stopped is why the audit ended early, or nil.
func (a *auditor) conclude(ctx context.Context, stopped error) {
	done := a.finding.Checks
	a.finding.Checks = nil
	for _, c := range checks() {
		i := slices.IndexFunc(done, func(found finding.Check) bool { return found.Name == c.name })
		switch {
		case i >= 0:
			a.finding.Checks = append(a.finding.Checks, done[i])
		case a.isWanted(c):
			a.finding.Checks = append(a.finding.Checks, finding.Check{
				Name: c.name, Title: c.title, Status: finding.Unknown, Evidence: finding.NotReached,
			})
		}
	}

	hasFailed := func(c finding.Check) bool { return c.Status == finding.Fail }
	if a.baseline.isPeakAssumed && slices.ContainsFunc(done, hasFailed) {
		a.note("%s stands in for your real load, which --peak gives.", rateText(a.baseline.peakRate))
	}
	a.finding.Verdict = finding.VerdictOf(a.finding.Checks)
	switch {
	case stopped == nil:
	case ctx.Err() != nil:
		a.finding.Verdict, a.finding.Stopped = verdict.Interrupted, "The remaining checks were not run."
	default:
		a.finding.Stopped = a.hideSecrets(asSentence(stopped))
	}
}
