package document

import (
	"slices"
	"strings"
	"unicode"

	"github.com/cachedrill/cachedrill/internal/format"
)

const (
	gap          = "  " // between columns, and one level of indentation
	maxCardTitle = 40   // columns
)

// A Terminal describes where text is shown. The zero value has no colour, and never wraps or drops anything.
type Terminal struct {
	Width int // in columns; 0 for no limit
	Color bool
}

// Text returns the document for a terminal.
func (d Document) Text(terminal Terminal) string {
	w := &textWriter{Terminal: terminal}
	for i, section := range d.withoutEmpty() {
		if i > 0 {
			w.WriteString("\n")
		}
		w.section(section)
	}
	return w.String()
}

type textWriter struct {
	strings.Builder
	Terminal
	indent string // of every line
}

func (w *textWriter) section(section Section) {
	w.indent = ""
	afterTable := false
	for _, block := range section {
		switch b := block.(type) {
		case Heading:
			w.indent = ""
			w.spans(b.Spans...)
			w.indent = gap
		case Paragraph:
			w.spans(b...)
		case Caption:
			w.spans(Muted.Text(string(b)))
		case List:
			w.list("", b)
		case Fields:
			w.fields(b.shown())
		case Cards:
			for _, card := range b {
				w.spans(Text(format.Shorten(format.Plain(card.Title), maxCardTitle)+": "), card.Status)
				w.list(gap, Texts(slices.Concat(card.Notes, card.Items)...))
			}
		case Table:
			if afterTable {
				w.WriteString("\n")
			}
			w.table(b)
		case Code:
			// Code is not indented, so that it can be pasted.
			w.WriteString("\n" + codeLines(b.Text))
		}
		_, afterTable = block.(Table)
	}
}

func (w *textWriter) line(text string) {
	w.WriteString(strings.TrimRight(w.indent+text, " ") + "\n")
}

// spans writes running text. A line of several styles is a short status, and is not wrapped.
func (w *textWriter) spans(spans ...Span) {
	if len(spans) == 1 {
		w.wrapped("", "", spans[0])
		return
	}
	w.line(joinSpans(spans, w.colored))
}

func (w *textWriter) list(indent string, items List) {
	for _, item := range items {
		w.wrapped(indent+"- ", indent+gap, item)
	}
}

func (w *textWriter) fields(fields Fields) {
	labelWidth := 0
	for _, field := range fields {
		labelWidth = max(labelWidth, format.Width(format.Plain(field.Label)))
	}
	for _, field := range fields {
		label := w.padded(Muted.Text(format.Plain(field.Label)), labelWidth, false)
		if field.Value.Literal {
			w.line(label + gap + joinSpans([]Span{field.Value}, w.colored))
			continue
		}
		w.wrapped(label+gap, strings.Repeat(" ", labelWidth)+gap, field.Value)
	}
}

// wrapped writes text with one prefix on its first line, and another on the rest. The first must be no wider.
func (w *textWriter) wrapped(firstPrefix, prefix string, span Span) {
	lines := []string{format.Plain(span.Text)}
	if w.Width > 0 {
		lines = format.Wrap(span.Text, w.Width-len(w.indent)-len(prefix))
	}
	for _, line := range lines {
		w.line(firstPrefix + w.colored(span.Tone.Text(line)))
		firstPrefix = prefix
	}
}

var ansiCodes = map[Tone]string{Good: "32", Warning: "33", Bad: "31", Muted: "2", Strong: "1"}

func (w *textWriter) colored(span Span) string {
	if !w.Color || span.Tone == Plain || span.Text == "" {
		return span.Text
	}
	return "\x1b[" + ansiCodes[span.Tone] + "m" + span.Text + "\x1b[0m"
}

// codeLines ends code with one newline, and drops control characters other than newlines and tabs.
func codeLines(code string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.TrimSuffix(code, "\n")) + "\n"
}
