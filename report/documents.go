package report

import (
	"slices"

	"github.com/cachedrill/cachedrill/report/document"
)

// A section is a titled part of a report. One with neither rows nor notes is left out.
type section struct {
	title   string
	table   document.Table
	caption string // how to read it
	routine bool   // it holds nothing out of the ordinary
}

// findings follow the overview in every output. A new kind of finding is listed here.
func (v *view) findings() []section {
	return []section{v.diagnosis(), v.byStream(), v.statuses(), v.faults(), v.expectations()}
}

// background is what a reader needs in order to trust, or repeat, the figures.
func (v *view) background() document.Document {
	return inFull(v.byStreamAndPhase(), v.variantSettings(), v.conditions())
}

// inFull gives sections their titles and captions, which a terminal does without.
func inFull(sections ...section) document.Document { return underHeadings(2, sections...) }

func underHeadings(level int, sections ...section) document.Document {
	var doc document.Document
	for _, s := range sections {
		if !s.table.IsEmpty() {
			doc = append(doc, document.Section{document.NewHeading(level, s.title), s.table, document.Caption(s.caption)})
		}
	}
	return doc
}

func (v *view) notesSection(title document.Span) document.Section {
	notes := v.notes()
	if len(notes) == 0 {
		return nil
	}
	return document.Section{document.Heading{Level: 2, Spans: []document.Span{title}}, document.NewList(notes...)}
}

func (v *view) findingsInFull() document.Document {
	doc := append(inFull(v.findings()...), v.notesSection(document.Text("Notes")))
	return append(doc, v.yourCacheInFull()...)
}

// terminalDocument ends with the verdict, since the end is what stays on the screen.
func (v *view) terminalDocument() document.Document {
	doc := document.Document{{document.NewParagraph(v.Scenario + " · " + v.conditionsLine())}, {v.overview().table}}
	doc = append(doc, v.yourCacheInBrief()...)
	for _, s := range v.findings() {
		if !s.routine {
			doc = append(doc, document.Section{s.table})
		}
	}
	cards := v.textCards()
	closing := document.Section{cards}
	if v.verdictSaysAll() {
		closing = document.Section{document.NewList(cards[0].Items...)}
	}
	for _, reason := range v.result.Reasons {
		closing = append(closing, document.NewParagraph(reason))
	}
	closing = append(closing, document.Paragraph{v.verdict(), document.Text(": " + v.verdictMeaning())})
	return append(doc, v.notesSection(document.Muted.Text("notes")), closing)
}

// markdown is summary.md: the page without its plots.
func (v *view) markdown() ([]byte, error) {
	opening := document.Section{
		document.NewHeading(1, v.Scenario+": "+v.verdict().Text),
		document.NewParagraph(v.Description),
		document.Paragraph{v.verdict(), document.Text(": " + v.verdictMeaning() + ".")},
		document.NewList(v.result.Reasons...),
		v.textCards(),
	}
	doc := slices.Concat(document.Document{opening}, inFull(v.overview()), v.findingsInFull(), v.background())
	return []byte(doc.Markdown()), nil
}

// page is report.html. The first figure follows the overview, and the others follow the findings.
func (v *view) page(figures []figure) ([]byte, error) {
	var plots document.Document
	for _, f := range figures {
		svg, err := f.SVG()
		if err != nil {
			return nil, err
		}
		plots = append(plots, document.Section{document.Figure{Title: f.Title, SVG: svg}})
	}
	title := []document.Span{v.verdict(), document.Text(" " + v.Scenario + " "), document.Muted.Text(v.verdictMeaning())}
	opening := document.Section{
		document.Heading{Level: 1, Spans: title},
		document.NewParagraph(v.Description),
		document.Caption(v.conditionsLine()),
	}
	for _, reason := range v.result.Reasons {
		opening = append(opening, document.Paragraph{document.Bad.Text(reason)})
	}
	source := document.Code{
		Title: "The scenario's settings",
		Caption: "This copy is for reading: arguments, environment values and bodies are left out. To run the drill " +
			"again, start from scenario.yaml in the result folder, and put back any secret that is hidden there.",
		Text: v.Source,
	}
	doc := slices.Concat(
		document.Document{append(opening, v.pageCards())},
		inFull(v.overview()), plots[:1], v.findingsInFull(), plots[1:], v.background(),
		document.Document{{source}},
	)
	return doc.HTML(v.Scenario + ": " + v.verdict().Text + " · cachedrill")
}
