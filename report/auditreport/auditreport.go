// Package auditreport renders what an audit found (finding.Audit) as a report card.
//
// The terminal's card, report.html and summary.md are three arrangements (documents.go) of the same sentences
// (headline.go, checks.go). Each failure has a plot (plot.go). audit.json and junit.xml (junit.go) are for programs.
// Progress shows an audit while it goes.
package auditreport

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/report"
)

// JSON is the name of the finding in an audit's folder.
const JSON = "audit.json"

// A Card is an audit, ready to be shown and saved.
type Card struct {
	finding.Audit
	sources fs.FS
}

// New returns an audit's card. sources holds the files that its checks refer to, by their base names.
func New(found finding.Audit, sources fs.FS) Card { return Card{found, sources} }

// checkName is safe as the name of a file.
var checkName = regexp.MustCompile(`^\w+$`)

// Read reads the finding in an audit's folder.
func Read(dir string) (found finding.Audit, err error) {
	file := filepath.Join(dir, JSON)
	text, err := os.ReadFile(file)
	if err != nil {
		return found, err
	}
	if err := json.Unmarshal(text, &found); err != nil {
		return found, fmt.Errorf("reading %s: %w", file, err)
	}
	// The verdict decides the exit code, and one that is not known would read as 0.
	verdicts := []verdict.Verdict{verdict.Pass, verdict.Fail, verdict.Invalid, verdict.Interrupted}
	if !slices.Contains(verdicts, found.Verdict) {
		return found, fmt.Errorf("%s holds no audit's verdict", file)
	}
	statuses := []finding.Status{finding.Pass, finding.Fail, finding.Unknown}
	for i, check := range found.Checks {
		if !checkName.MatchString(check.Name) || !slices.Contains(statuses, check.Status) {
			return found, fmt.Errorf("%s: check %d has no valid name and status", file, i+1)
		}
	}
	return found, nil
}

// Write writes every file of the card into dir, replacing those of an earlier call.
func (c Card) Write(dir string) error {
	files := []report.File{
		{Name: JSON, Content: c.json},
		{Name: report.Page, Content: c.page},
		{Name: report.Summary, Content: c.markdown},
		{Name: report.JUnit, Content: c.junit},
	}
	for _, check := range c.failures() {
		if check.Plot != nil {
			files = append(files, report.File{Name: plotFile(check), Content: figure(*check.Plot).PNG})
		}
		name, source := c.reference(check)
		isListed := slices.ContainsFunc(files, func(f report.File) bool { return f.Name == name })
		if name != "" && !isListed {
			files = append(files, report.File{Name: name, Content: func() ([]byte, error) { return source, nil }})
		}
	}
	return report.WriteFiles(dir, files)
}

func (c Card) json() ([]byte, error) {
	found := c.Audit
	if found.Checks == nil {
		found.Checks = []finding.Check{} // a program can loop over [], but not over null
	}
	text, err := json.MarshalIndent(found, "", "  ")
	return append(text, '\n'), err
}

func plotFile(check finding.Check) string { return check.Name + ".png" }

// reference returns the source file that has a check's fix, and the name of its copy, which is "" if there is
// no such file. The copy ends in .txt, so that a browser shows it and no Go build picks it up.
func (c Card) reference(check finding.Check) (name string, source []byte) {
	base := path.Base(check.Reference)
	source, err := fs.ReadFile(c.sources, base)
	if err != nil {
		return "", nil
	}
	return base + ".txt", source
}
