package auditreport

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/report/document"
)

func (c Card) withStatus(status finding.Status) []finding.Check {
	return slices.DeleteFunc(slices.Clone(c.Checks), func(check finding.Check) bool { return check.Status != status })
}

// failures lists the checks that failed, with the accepted ones last.
func (c Card) failures() []finding.Check {
	var fresh, accepted []finding.Check
	for _, check := range c.withStatus(finding.Fail) {
		if check.Accepted {
			accepted = append(accepted, check)
		} else {
			fresh = append(fresh, check)
		}
	}
	return append(fresh, accepted...)
}

// unknownGroups puts together the unknown checks that have the same evidence, so that it is said once.
func (c Card) unknownGroups() (groups [][]finding.Check) {
	for _, check := range c.withStatus(finding.Unknown) {
		i := slices.IndexFunc(groups, func(group []finding.Check) bool { return group[0].Evidence == check.Evidence })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], check)
	}
	return groups
}

func namesOf(checks []finding.Check) string {
	var names []string
	for _, check := range checks {
		names = append(names, check.Name)
	}
	return strings.Join(names, ", ")
}

// status is a check's result in one word. Only what fails the audit is in capitals.
func status(check finding.Check) document.Span {
	switch {
	case check.Status == finding.Pass:
		return document.Good.Text("pass")
	case check.Status == finding.Fail && check.Accepted:
		return document.Warning.Text("accepted")
	case check.Status == finding.Fail:
		return document.Bad.Text("FAIL")
	}
	return document.Warning.Text("unknown")
}

func failureHeading(check finding.Check) document.Heading {
	spans := []document.Span{
		status(check), document.Strong.Text(" " + check.Name), document.Text(" · " + check.Title),
	}
	return document.Heading{Level: 2, Spans: spans}
}

func textField(label, text string) document.Field {
	return document.Field{Label: label, Value: document.Text(text)}
}

// reproduceField gives the command that runs a check's scenario, which is in dir.
func reproduceField(check finding.Check, dir string) document.Field {
	if check.Scenario == "" {
		return document.Field{}
	}
	command := "cachedrill run " + shellPath(filepath.Join(dir, check.Scenario))
	return document.Field{Label: "Rerun", Value: document.Span{Text: command, Literal: true}}
}

var plainShellWord = regexp.MustCompile(`^[\pL\pN_./:+=,@%-]+$`)

// shellPath writes a path so that a shell passes it on as one argument, and the command takes it for no flag.
func shellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainShellWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// notes are the audit's own, and one for accepted checks that pass, since accepting them would hide a relapse.
func (c Card) notes() []string {
	fixed := slices.DeleteFunc(c.withStatus(finding.Pass), func(check finding.Check) bool { return !check.Accepted })
	if len(fixed) == 0 {
		return c.Notes
	}
	note := "Accepted, but now passing: " + namesOf(fixed) + ". Stop accepting what is fixed, so that a relapse fails."
	return append([]string{note}, c.Notes...)
}
