package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// The suite audit runs `cachedrill audit` on services whose failures are known: the example shop (audit_shop.go)
// and the reference service (audit_reference.go). Its checks are named:
//
//	bug_BUG_ROUND      the shop with one bug
//	sound_ROUND        the shop with none
//	rate10_BUG         the same at 10 requests/s; BUG may be none
//	reference_CASE     the reference service with some mitigations off
//	repro_BUG          the scenario that an audit wrote, with the bug and without

const (
	// soundRounds is how many audits of the sound shop there are in each round of the bugs.
	soundRounds = 4
	// auditTimeLimit holds at any rate but the lowest.
	auditTimeLimit = 3 * time.Minute
)

// auditChecks are in order of round, so that an interrupted suite has tried a little of everything.
func auditChecks(rounds int) (checks []check) {
	ports := &portRanges{}
	add := func(name string, measure func(*auditJob) ([]row, error)) {
		checks = append(checks, check{name, func(h *harness) ([]row, error) {
			slot, release := ports.take()
			defer release()
			return runAuditJob(h, h.port+slot*portsPerJob, measure)
		}})
	}
	addRound := func(round int) {
		for _, bug := range shop.AllBugs() {
			add(fmt.Sprintf("bug_%s_%d", bug, round+1), shopAudit(shop.Bugs{bug}))
		}
		for i := range soundRounds {
			add(fmt.Sprint("sound_", round*soundRounds+i+1), shopAudit(nil))
		}
	}

	addRound(0)
	for _, c := range referenceCases() {
		add("reference_"+c.name, c.audit)
	}
	add("rate10_none", lowRateShopAudit(nil))
	for _, bug := range shop.AllBugs() {
		add("rate10_"+string(bug), lowRateShopAudit(shop.Bugs{bug}))
		add("repro_"+string(bug), reproduction(bug))
	}
	for round := 1; round < rounds; round++ {
		addRound(round)
	}
	return checks
}

// An auditJob is a check's harness, with ports and a folder of its own.
type auditJob struct {
	*harness
	basePort int
	folder   string
}

// runAuditJob also prints misses as they come, since the whole suite is long.
func runAuditJob(h *harness, basePort int, measure func(*auditJob) ([]row, error)) ([]row, error) {
	folder, err := filepath.Abs(filepath.Join(cmp.Or(h.out, h.dir), h.name))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return nil, err
	}
	// The folder must be new, or an earlier result could be taken for this one.
	if err := os.Mkdir(folder, 0o755); err != nil {
		return nil, err
	}
	rows, err := measure(&auditJob{h, basePort, folder})
	for _, r := range rows {
		if !r.ok {
			fmt.Fprintf(os.Stderr, "MISS %s: %s: %s, not %s\n", h.name, r.figure, r.measured, r.expected)
		}
	}
	return rows, err
}

// runLogged runs a cachedrill command to its end. What it prints goes to NAME.log in the job's folder.
// An exit code that is neither a pass nor a failure comes with an error that quotes the log.
func (j *auditJob) runLogged(name string, cmd *exec.Cmd) (exitCode int, err error) {
	printed, runErr := cmd.CombinedOutput()
	if err := os.WriteFile(filepath.Join(j.folder, name+".log"), printed, 0o644); err != nil {
		return -1, err
	}
	exitCode = cmd.ProcessState.ExitCode() // -1 if it did not start
	if exitCode != 0 && exitCode != 1 {
		return exitCode, fmt.Errorf("%s: %w\n%s", name, runErr, printed)
	}
	return exitCode, nil
}

// An auditResult is a finished audit.
type auditResult struct {
	checks   []finding.Check
	exitCode int
	took     time.Duration
}

// auditDir is where the job's audit must be told to write.
func (j *auditJob) auditDir() string { return filepath.Join(j.folder, "audit") }

// audit runs a command that audits into auditDir.
func (j *auditJob) audit(cmd *exec.Cmd) (auditResult, error) {
	began := time.Now()
	exitCode, runErr := j.runLogged("audit", cmd)
	took := time.Since(began)

	data, err := os.ReadFile(filepath.Join(j.auditDir(), "audit.json"))
	if err != nil {
		return auditResult{}, errors.Join(runErr, err)
	}
	var found struct{ Checks []finding.Check }
	err = json.Unmarshal(data, &found)
	return auditResult{found.Checks, exitCode, took}, err
}

// judge wants exactly these checks to fail, and the rest of the twelve to pass. The error has the evidence of each
// that does not.
func (a auditResult) judge(failing shop.Bugs) ([]row, error) {
	var expected, measured []string
	var errs []error
	for _, bug := range shop.AllBugs() {
		want := finding.Pass
		if failing.Has(bug) {
			want = finding.Fail
			expected = append(expected, string(bug))
		}
		got := a.check(bug)
		switch got.Status {
		case finding.Pass:
		case finding.Fail:
			measured = append(measured, got.Name)
		default:
			measured = append(measured, fmt.Sprintf("%s (%s)", got.Name, got.Status))
		}
		if got.Status != want {
			errs = append(errs, fmt.Errorf("%s is %s, not %s: %s", bug, got.Status, want, got.Evidence))
		}
	}
	if want := min(len(failing), 1); a.exitCode != want {
		errs = append(errs, fmt.Errorf("the audit exited with %d, not %d", a.exitCode, want))
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	return []row{{"failures", list(expected), list(measured), len(errs) == 0}}, errors.Join(errs...)
}

// judgeTimed is judge, and wants the audit to have ended in time.
func (a auditResult) judgeTimed(failing shop.Bugs) ([]row, error) {
	rows, err := a.judge(failing)
	inTime := row{"time", "under " + seconds(auditTimeLimit), seconds(a.took), a.took < auditTimeLimit}
	return append(rows, inTime), err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.0f s", d.Seconds()) }

// check gives the result of the check that looks for a bug.
func (a auditResult) check(bug shop.Bug) finding.Check {
	i := slices.IndexFunc(a.checks, func(c finding.Check) bool { return c.Name == string(bug) })
	if i < 0 {
		return finding.Check{Name: string(bug), Status: "missing"}
	}
	return a.checks[i]
}
