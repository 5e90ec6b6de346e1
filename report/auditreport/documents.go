package auditreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/report/document"
)

const (
	// maxDetailedChecks is the most checks of an audit whose passes have room for their evidence in a terminal.
	maxDetailedChecks = 4
	screenHeight      = 50 // lines
)

// Text is the card for a terminal. dir is the audit's folder.
func (c Card) Text(dir string, terminal document.Terminal) string {
	terminal.Width = min(cmp.Or(terminal.Width, report.TerminalWidth), report.TerminalWidth)
	headline := document.Paragraph{report.Badge(c.Verdict), document.Strong.Text(" " + Headline(c.Audit))}
	doc := document.Document{{headline, document.Caption(c.subject()), c.stopped()}}
	for _, check := range c.failures() {
		doc = append(doc, briefFailure(check, dir))
	}
	doc = append(doc, document.Section{c.briefOthers()}, titled(document.Muted.Text("notes"), c.notesList()))
	if strings.Count(doc.Text(terminal), "\n") > screenHeight {
		doc = append(doc, document.Section{headline, c.failureTable()}) // the top has scrolled out of sight
	}
	return doc.Text(terminal)
}

// failureTable has a line for each check that failed.
func (c Card) failureTable() document.Table {
	table := document.Table{Columns: []document.Column{{}, {}, {}}}
	for _, check := range c.failures() {
		table.Add(status(check), document.Text(check.Name), document.Muted.Text(check.Title))
	}
	return table
}

// briefFailure leaves out the fix of an accepted failure, which the user has seen before.
func briefFailure(check finding.Check, dir string) document.Section {
	section := document.Section{failureHeading(check), document.NewParagraph(check.Evidence)}
	if check.Accepted {
		return section
	}
	return append(section, document.Fields{textField("Fix", check.Fix), reproduceField(check, dir)})
}

// briefOthers has a line for each check that passed, or was reached and is unknown.
func (c Card) briefOthers() document.Table {
	table := document.Table{Columns: []document.Column{{}, {}, {}, {Below: true}}}
	add := func(check finding.Check, below string) {
		table.Add(status(check), document.Text(check.Name), document.Muted.Text(check.Title), document.Text(below))
	}
	for _, check := range c.withStatus(finding.Pass) {
		if len(c.Checks) > maxDetailedChecks {
			check.Evidence = ""
		}
		add(check, check.Evidence)
	}
	for _, group := range c.unknownGroups() {
		if group[0].Evidence == finding.NotReached {
			continue // they would only bury the reason why it stopped
		}
		others, last := group[:len(group)-1], group[len(group)-1]
		for _, check := range others {
			add(check, "")
		}
		if len(others) > 0 {
			last.Evidence = fmt.Sprintf("Each of these %d: %s", len(group), last.Evidence)
		}
		add(last, last.Evidence)
	}
	return table
}

// page is report.html.
func (c Card) page() ([]byte, error) {
	plots := map[string]document.Figure{}
	for _, check := range c.failures() {
		if check.Plot == nil {
			continue
		}
		svg, err := figure(*check.Plot).SVG()
		if err != nil {
			return nil, err
		}
		plots[check.Name] = document.Figure{Title: check.Plot.Title, SVG: svg, Small: true}
	}
	title := document.Heading{Level: 1, Spans: []document.Span{
		report.Badge(c.Verdict), document.Text(" " + Headline(c.Audit)),
	}}
	return c.inFull(title, plots).HTML(c.title())
}

// markdown is summary.md.
func (c Card) markdown() ([]byte, error) {
	plots := map[string]document.Figure{}
	for _, check := range c.failures() {
		if check.Plot != nil {
			plots[check.Name] = document.Figure{Title: check.Plot.Title, File: plotFile(check)}
		}
	}
	return []byte(c.inFull(document.NewHeading(1, c.title()), plots).Markdown()), nil
}

func (c Card) title() string {
	return "Cache audit: " + report.Badge(c.Verdict).Text + ", " + Headline(c.Audit)
}

// inFull is the card with all its evidence. plots holds the failures' figures, by the check's name.
func (c Card) inFull(title document.Heading, plots map[string]document.Figure) document.Document {
	overview := document.NewTable("Result", "Check", "What happens")
	for _, check := range c.Checks {
		overview.Add(status(check), document.Text(check.Name), document.Text(check.Title))
	}
	opening := document.Section{title, document.Caption(c.subject()), c.stopped(), overview}
	if len(c.failures()) > 0 {
		opening = append(opening, document.Caption("Run the commands below in this report's folder."))
	}
	doc := document.Document{opening}
	for _, check := range c.failures() {
		doc = append(doc, append(c.fullFailure(check), plots[check.Name]))
	}
	var unknown, passed document.Fields
	for _, group := range c.unknownGroups() {
		unknown = append(unknown, textField(namesOf(group), group[0].Evidence))
	}
	for _, check := range c.withStatus(finding.Pass) {
		passed = append(passed, textField(check.Name, check.Evidence))
	}
	return slices.Concat(doc, document.Document{
		titled(document.Text("Unknown"), unknown),
		titled(document.Text("Passed"), passed),
		titled(document.Text("Notes"), c.notesList()),
		c.baselineSection(),
	})
}

// fullFailure names files from within the audit's folder, which may be moved or be a CI job's artifact.
func (c Card) fullFailure(check finding.Check) document.Section {
	copied, _ := c.reference(check)
	reproduce := reproduceField(check, ".")
	reproduce.Value.Link = check.Scenario
	return document.Section{
		failureHeading(check),
		document.NewParagraph(check.Evidence),
		document.Fields{
			textField("Fix", check.Fix),
			{Label: "Example", Value: document.Span{Text: check.Reference, Link: copied}},
			reproduce,
		},
	}
}

func (c Card) stopped() document.Paragraph {
	if c.Stopped == "" {
		return nil
	}
	return document.Paragraph{document.Bad.Text("Stopped: " + c.Stopped)}
}

func (c Card) notesList() document.List { return document.NewList(c.notes()...) }

// titled is empty if its block is.
func titled(title document.Span, block document.Block) document.Section {
	if block.IsEmpty() {
		return nil
	}
	return document.Section{document.Heading{Level: 2, Spans: []document.Span{title}}, block}
}
