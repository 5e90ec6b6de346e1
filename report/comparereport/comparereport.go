// Package comparereport renders what package compare found: as text for a terminal, as Markdown for a pull request,
// and as JUnit XML and JSON for programs.
package comparereport

import (
	"encoding/json"
	"fmt"

	"github.com/cachedrill/cachedrill/internal/analysis/compare"
	"github.com/cachedrill/cachedrill/report/document"
)

const (
	meansLegend  = "Figures are means of the runs."
	changeLegend = "A positive change is worse; for availability and hit ratio it is in the failures or misses."
)

// Text is the result for a terminal. It ends with the verdict.
func Text(r compare.Result) string {
	opening := document.Section{document.NewParagraph(fmt.Sprintf("%s: %s against %s", r.Scenario, r.New, r.Base))}
	for _, change := range r.Changes {
		opening = append(opening, document.NewParagraph("changed: "+change))
	}
	doc := append(document.Document{opening}, variantSections(r)...)
	if len(r.Rows) > 0 {
		doc = append(doc, document.Section{document.NewParagraph(meansLegend), document.NewParagraph(changeLegend)})
	}
	var closing document.Section
	for _, note := range r.Notes {
		closing = append(closing, document.NewParagraph("note: "+note))
	}
	closing = append(closing, document.NewList(r.Reasons...), document.NewParagraph(r.Headline()))
	return append(doc, closing).Text(document.Terminal{})
}

// Markdown is the result for a pull request. Whatever may hold a user's text is literal, so that it notifies nobody.
func Markdown(r compare.Result) ([]byte, error) {
	sides := document.Paragraph{
		document.Text("Scenario "), literal(r.Scenario), document.Text(", "),
		literal(r.New), document.Text(" against "), literal(r.Base), document.Text("."),
	}
	doc := document.Document{
		{document.NewHeading(2, "cachedrill: "+r.Headline()), sides},
		literalList("Why:", r.Reasons),
		literalList("What changed:", r.Changes),
	}
	doc = append(doc, variantSections(r)...)
	if len(r.Rows) > 0 {
		doc = append(doc, document.Section{document.Caption(meansLegend + " " + changeLegend)})
	}
	return []byte(append(doc, literalList("Notes:", r.Notes)).Markdown()), nil
}

// JSON is the result for scripts.
func JSON(r compare.Result) ([]byte, error) {
	text, err := json.MarshalIndent(r, "", "  ")
	return append(text, '\n'), err
}

func literal(text string) document.Span { return document.Span{Text: text, Literal: true} }

// literalList is empty if there are no items.
func literalList(title string, items []string) document.Section {
	if len(items) == 0 {
		return nil
	}
	var list document.List
	for _, item := range items {
		list = append(list, literal(item))
	}
	return document.Section{document.NewParagraph(title), list}
}

// variantSections has a table for each variant. A result's rows come a variant at a time.
func variantSections(r compare.Result) []document.Section {
	var sections []document.Section
	first := 0
	for end := 1; end <= len(r.Rows); end++ {
		if end == len(r.Rows) || r.Rows[end].Variant != r.Rows[first].Variant {
			sections = append(sections, variantSection(r.Rows[first:end]))
			first = end
		}
	}
	return sections
}

func variantSection(rows []compare.Row) document.Section {
	table := document.NewTable("metric", "base", "new", "change", "interval", "tolerance", "result")
	for i := 1; i < len(table.Columns)-1; i++ {
		table.Columns[i].Numeric = true
	}
	pairs := 0
	for _, row := range rows {
		pairs = max(pairs, row.Pairs)
		text := row.Cells()
		cells := document.Texts(text.Name, text.Base, text.New, text.Change, text.Interval, text.Tolerance)
		cells[0].Literal = row.Stream != ""
		tone := document.Bad
		if row.Status == compare.Within || row.Status == compare.Better {
			tone = document.Plain
		}
		table.Add(append(cells, tone.Text(string(row.Status)))...)
	}
	title := []document.Span{literal(rows[0].Variant), document.Text(fmt.Sprintf(", paired runs: %d", pairs))}
	return document.Section{document.Heading{Level: 3, Spans: title}, table}
}
