// Package document is the one model of what cachedrill writes for people, with a writer each for terminal text
// (text.go), Markdown (markdown.go) and HTML (html.go).
//
// A Document is a list of Sections, and a Section a list of Blocks: headings, paragraphs, lists, fields, tables,
// cards, figures and code. Every string in the model is plain text, and may be a user's. Callers never escape or
// pad anything. Each writer does that once, so no name can become markup or steer a terminal, and wide characters
// align.
//
// The writers skip empty blocks and sections, so a caller need not test for them.
package document

import (
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
)

// A Document is what one of the writers writes.
type Document []Section

// A Section is some blocks that belong together. A terminal puts a blank line between sections.
type Section []Block

// A Block is a Heading, Paragraph, Caption, List, Fields, Table, Cards, Figure or Code.
type Block interface {
	// IsEmpty reports whether the block has nothing to show.
	IsEmpty() bool
}

// A Heading names what follows it. A terminal indents the rest of the section under it.
type Heading struct {
	Level int // 1 is the highest
	Spans []Span
}

// A Paragraph is running text.
type Paragraph []Span

// A Caption is small print, such as how to read a table.
type Caption string

// A List has a bullet for each item.
type List []Span

// Fields are values with a label each. One whose value is empty is left out.
type Fields []Field

// A Field is one value and its label.
type Field struct {
	Label string
	Value Span
}

// Cards are things to compare at a glance: side by side on a page, and a nested list elsewhere.
type Cards []Card

// A Card is one thing and how it fared.
type Card struct {
	Title  string
	Status Span
	Notes  []string // sentences under the status
	Items  []string // a list under those
}

// A Figure is a picture. Markdown links to its file, HTML embeds its SVG, and a terminal leaves it out.
type Figure struct {
	Title string
	File  string
	SVG   []byte
	// Small keeps it to the width of a phone. A wide page then puts it beside the rest of its section.
	Small bool
}

// Code is text whose lines and spaces matter. A page folds it away behind its Title, with its Caption.
type Code struct {
	Language, Text string
	Title, Caption string
}

// A Span is a piece of text in one style. Spans are joined as they are, so a space between two belongs to one of them.
type Span struct {
	Text string
	Tone Tone
	// Literal asks Markdown for a code span. Escaping stops markup, but only this stops GitHub from notifying an @name.
	// A terminal does not wrap it in a Field, so that a command can be pasted.
	Literal bool
	// Link is a file in the document's own folder, with slashes. Any other link is left out, as all are in a terminal.
	Link string
	// Caveat lets whoever makes a table find the figures that need a footnote. The writers ignore it.
	Caveat Caveat
}

// A Caveat is a reason not to take a figure at face value. The zero value is none.
type Caveat int

// The caveats.
const (
	Partial  Caveat = iota + 1 // it was measured in only part of its window
	TimedOut                   // it is a latency that is known only to be over the timeout
)

// A Tone says whether some text is good or bad news. Its value is a class in page.css.
type Tone string

// The tones.
const (
	Plain   Tone = ""
	Good    Tone = "good"
	Warning Tone = "warning"
	Bad     Tone = "bad"
	Muted   Tone = "muted"
	Strong  Tone = "strong" // neither good nor bad, but to be read first
)

// Text returns a span in this tone.
func (t Tone) Text(text string) Span { return Span{Text: text, Tone: t} }

// Text returns a plain span.
func Text(text string) Span { return Span{Text: text} }

// Texts returns a plain span for each text, to make a List or a table's row.
func Texts(texts ...string) []Span {
	spans := make([]Span, len(texts))
	for i, text := range texts {
		spans[i] = Text(text)
	}
	return spans
}

// NewHeading returns a heading of plain text.
func NewHeading(level int, text string) Heading { return Heading{level, Texts(text)} }

// NewParagraph returns a paragraph of plain text.
func NewParagraph(text string) Paragraph { return Texts(text) }

// NewList returns a list of plain items.
func NewList(items ...string) List { return Texts(items...) }

// IsEmpty implements Block.
func (h Heading) IsEmpty() bool { return Paragraph(h.Spans).IsEmpty() }

// IsEmpty implements Block.
func (p Paragraph) IsEmpty() bool { return !slices.ContainsFunc(p, Span.hasText) }

// IsEmpty implements Block.
func (c Caption) IsEmpty() bool { return c == "" }

// IsEmpty implements Block.
func (l List) IsEmpty() bool { return len(l) == 0 }

// IsEmpty implements Block.
func (f Fields) IsEmpty() bool { return len(f.shown()) == 0 }

func (f Fields) shown() Fields {
	return slices.DeleteFunc(slices.Clone(f), func(field Field) bool { return !field.Value.hasText() })
}

// IsEmpty implements Block.
func (c Cards) IsEmpty() bool { return len(c) == 0 }

// IsEmpty implements Block.
func (f Figure) IsEmpty() bool { return f.File == "" && f.SVG == nil }

// IsEmpty implements Block.
func (c Code) IsEmpty() bool { return c.Text == "" }

func (s Span) hasText() bool { return s.Text != "" }

// href returns the span's link as a relative URL, or "" if it has none that stays within the folder.
// All punctuation is escaped that could name a scheme, or end an attribute or a Markdown link.
func (s Span) href() string {
	if !fs.ValidPath(s.Link) {
		return ""
	}
	steps := strings.Split(s.Link, "/")
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(url.QueryEscape(step), "+", "%20")
	}
	return strings.Join(steps, "/")
}

// withoutEmpty returns the sections that have something to show, less their empty blocks.
func (d Document) withoutEmpty() Document {
	var kept Document
	for _, section := range d {
		if blocks := slices.DeleteFunc(slices.Clone(section), Block.IsEmpty); len(blocks) > 0 {
			kept = append(kept, blocks)
		}
	}
	return kept
}

// joinSpans puts spans on one line. render gets each without control characters or the spaces at its ends.
func joinSpans(spans []Span, render func(Span) string) string {
	var line strings.Builder
	for _, span := range spans {
		if strings.HasPrefix(span.Text, " ") {
			line.WriteString(" ")
		}
		spaceAfter := strings.HasSuffix(span.Text, " ")
		span.Text = format.Plain(span.Text)
		line.WriteString(render(span))
		if spaceAfter && span.hasText() {
			line.WriteString(" ")
		}
	}
	return strings.TrimSpace(line.String())
}
