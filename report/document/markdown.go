package document

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
)

// Markdown returns the document as GitHub's Markdown. That has no colours, so bold stands in: for any tone in running
// text, and for Bad alone in a table.
func (d Document) Markdown() string {
	var blocks []string
	for _, block := range slices.Concat(d.withoutEmpty()...) {
		blocks = append(blocks, markdownBlock(block))
	}
	return strings.Join(blocks, "\n")
}

// markdownBlock returns whole lines.
func markdownBlock(block Block) string {
	var md strings.Builder
	switch b := block.(type) {
	case Heading:
		md.WriteString(strings.Repeat("#", b.Level) + " " + markdownLine(b.Spans...))
	case Paragraph:
		md.WriteString(markdownLine(b...))
	case Caption:
		md.WriteString(markdownLine(Text(string(b))))
	case List:
		writeMarkdownList(&md, "", b)
	case Fields:
		for _, field := range b.shown() {
			md.WriteString("- " + markdownLine(Text(field.Label+": "), field.Value))
		}
	case Cards:
		for _, card := range b {
			md.WriteString("- " + markdownLine(Text(card.Title+": "), card.Status))
			writeMarkdownList(&md, "  ", Texts(slices.Concat(card.Notes, card.Items)...))
		}
	case Table:
		writeMarkdownTable(&md, b)
	case Figure:
		fmt.Fprintf(&md, "![%s](%s)\n", markdownSpan(Text(format.Plain(b.Title))), url.PathEscape(b.File))
	case Code:
		code, fence := codeLines(b.Text), "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		md.WriteString(fence + b.Language + "\n" + code + fence + "\n")
	}
	return md.String()
}

func writeMarkdownList(md *strings.Builder, indent string, items List) {
	for _, item := range items {
		md.WriteString(indent + "- " + markdownLine(item))
	}
}

func writeMarkdownTable(md *strings.Builder, t Table) {
	writeMarkdownRow(md, t.header())
	for _, column := range t.Columns {
		rule := "|---"
		if column.Numeric {
			rule = "|--:"
		}
		md.WriteString(rule)
	}
	md.WriteString("|\n")
	for _, row := range t.Rows {
		writeMarkdownRow(md, row)
	}
	if len(t.Notes) > 0 {
		md.WriteString("\n")
		writeMarkdownList(md, "", Texts(t.Notes...))
	}
}

func writeMarkdownRow(md *strings.Builder, cells []Span) {
	for _, cell := range cells {
		cell.Text = format.Plain(cell.Text)
		if cell.Literal {
			cell.Text = strings.ReplaceAll(cell.Text, "|", "¦") // even in a code span, a bar would end the cell
		}
		if cell.Tone != Bad {
			cell.Tone = Plain
		}
		md.WriteString("| " + markdownSpan(cell) + " ")
	}
	md.WriteString("|\n")
}

var (
	// inlineMarkup matches inline syntax, and what GitHub turns into a link or an emoji. An underscore within a
	// word, as in db_demand, is inert.
	inlineMarkup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~#$@!]|\\b_+|_+\\b|:[a-z/+]|www\\.")
	// blockMarkup matches what would begin a list or underline a heading.
	blockMarkup = regexp.MustCompile(`^[-+=]|^\d+[.)] `)
	punctuation = regexp.MustCompile(`[!-.:-@\[-` + "`" + `{-~]`) // ASCII's, but for the slash
)

func escapePunctuation(text string) string { return punctuation.ReplaceAllString(text, `\$0`) }

func markdownLine(spans ...Span) string {
	return blockMarkup.ReplaceAllStringFunc(joinSpans(spans, markdownSpan), escapePunctuation) + "\n"
}

func markdownSpan(span Span) string {
	if href := span.href(); href != "" {
		span.Link = ""
		return "[" + markdownSpan(span) + "](" + href + ")"
	}
	if span.Literal {
		return "`" + strings.ReplaceAll(span.Text, "`", "'") + "`"
	}
	text := inlineMarkup.ReplaceAllStringFunc(span.Text, escapePunctuation)
	if span.Tone != Plain && text != "" {
		return "**" + text + "**"
	}
	return text
}
