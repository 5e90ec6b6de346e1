package cachedrill

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/report/auditreport"
)

// An AuditResult is what an [Audit] found; its JSON is audit.json. These fields come from the embedded struct:
//
//	Verdict Verdict      // of the whole audit
//	Checks  []AuditCheck // those that were run
//	Stopped string       // why it ended early, if it did
//	Notes   []string     // what a reader should know, whatever the verdict
type AuditResult struct{ finding.Audit }

// An AuditCheck is one experiment: its Name, its Status, and the Evidence in a sentence. One that failed also has
// a Fix and, if the Audit had an Out, the Scenario file there that reproduces it.
type AuditCheck = finding.Check

// An AuditStatus is what an [AuditCheck] found.
type AuditStatus = finding.Status

// The statuses of an [AuditCheck].
const (
	CheckPassed  = finding.Pass
	CheckFailed  = finding.Fail
	CheckUnknown = finding.Unknown // the evidence says what to supply
)

// Err gives every reason why the audit did not pass, or nil if it did. An accepted failure is no reason, and nor
// is a check that was skipped for want of a database proxy or a write.
func (r *AuditResult) Err() error {
	if r.Verdict == Pass {
		return nil
	}
	errs := []error{fmt.Errorf("audit: %s: %s", r.Verdict, auditreport.Headline(r.Audit))}
	if r.Stopped != "" {
		errs = append(errs, errors.New(r.Stopped))
	}
	for _, check := range r.Checks {
		// If nothing was proved, the checks that were skipped say why.
		explainsInvalid := r.Verdict == Invalid && check.Status == CheckUnknown
		if check.Verdict() != Pass || explainsInvalid {
			advice := strings.TrimSpace(check.Evidence + " " + check.Fix)
			errs = append(errs, fmt.Errorf("%s: %s: %s", check.Name, check.Status, advice))
		}
	}
	return errors.Join(errs...)
}

// forgetScenarios drops the names of files whose folder is not kept.
func (r *AuditResult) forgetScenarios() {
	for i := range r.Checks {
		r.Checks[i].Scenario = ""
	}
}
