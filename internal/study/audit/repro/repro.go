// Package repro writes the scenario that reproduces a failed check of an audit.
//
// Running that file fails while the service has the bug, and passes once it is fixed. It has one of two forms:
//
//   - A timeline of traffic, faults and expectations, which its reader can follow and change. Each is a template in
//     the folder timelines, and timeline.go says of which services it gives the same answer as the check.
//   - For any other check or service, "audit: [CHECK]", which runs the check itself.
package repro

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// redacted is what secret.RedactScenario puts in place of a secret.
const redacted = "REDACTED"

// Facts are what an audit has learnt of a service.
type Facts struct {
	// Scenario is what was audited. It has one variant, and no faults, phases or expectations.
	Scenario *scenarios.Scenario
	// GivenRate is the rate that the user chose for the checks, or 0 if the audit found its own.
	GivenRate float64
	Baseline  finding.Baseline
	Reads     loadgen.Stream // the stream whose request and keys the audit used

	// Keys are those of the audit's cached reads, the most popular first. Each was served. There may be as few as one.
	Keys []string
	// RebuiltKey is another key, whose first read was seen to miss and to be served. It is empty if there was none.
	RebuiltKey string
	// AbsentKeys were answered as not found. It is empty if none was tried.
	AbsentKeys []string
	// Rebuilds is how often one lost key was rebuilt in the stampede check, or 0 if that did not run.
	Rebuilds int
	// EludesTimeline says that this failure does not show in the figures that a timeline judges, as when errors
	// are sent as 200s, or only some of the reads are slow.
	EludesTimeline bool
}

func (f Facts) target() *scenarios.Target { return f.Scenario.Variants[0].Target }

// Write saves in dir the scenario that reproduces the named check's failure, and returns the file's name.
func Write(dir, check string, facts Facts) (string, error) {
	name := check + ".yaml"
	text, err := scenarioText(dir, check, facts)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)
	}
	if err != nil {
		return "", fmt.Errorf("writing the scenario that reproduces %s: %w", check, err)
	}
	return name, nil
}

func scenarioText(dir, check string, facts Facts) (string, error) {
	document, err := facts.Scenario.MovedTo(dir, facts.Scenario.Variants[0])
	if err != nil {
		return "", err
	}
	written, err := settings.Parse(check, document.Text)
	if err != nil {
		return "", err
	}
	audited := secret.RedactScenario(written)

	body := checkText(check, audited, facts)
	if values, faithful := timelineFor(check, facts); faithful {
		body, err = timelineText(check, audited, facts.Reads.Name, values)
		if err != nil {
			return "", err
		}
	}
	return heading(check, facts, strings.Contains(body, redacted)) + "\n" + body, nil
}

// heading is the file's first comment.
func heading(check string, facts Facts, hidesSecrets bool) string {
	var text string
	if hidesSecrets {
		text += "# Secrets are hidden in this file. Before you run it, put a ${NAME} in place of each REDACTED.\n"
	}
	text += fmt.Sprintf("# `cachedrill run %s.yaml` fails while the service has the bug that the audit found,\n", check)
	text += "# and passes once it is fixed. Paths are relative to this file: if you move it, change them.\n"
	if len(facts.target().Command) == 0 {
		text += "# It does not start the service. If you audited a Go http.Handler, the url below no longer answers:\n"
		text += "# run this file with that handler, as the Scenario of a cachedrill.Audit.\n"
	}
	return text
}

// checkText is the form that runs the check itself, on all that the audit was given.
func checkText(check string, audited *settings.Tree, facts Facts) string {
	text := fmt.Sprintf("audit: [%s] # runs this check of `cachedrill audit` again\n", check)
	if facts.GivenRate > 0 {
		text += "audit_rate: " + strconv.FormatFloat(facts.GivenRate, 'f', -1, 64) + "\n"
	}
	rest := audited.Without("name", "description", "audit", "audit_rate")
	if rest.At("duration").Text() == scenarios.AuditDuration {
		rest = rest.Without("duration")
	}
	return text + "\n" + rest.YAML()
}
