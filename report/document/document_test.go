package document

import (
	"strings"
	"testing"
)

func sample() Document {
	table := Table{Columns: []Column{{Title: "variant", Group: true}, {Title: "p99 change", Numeric: true}}}
	table.Add(Text("优化后"), Bad.Text("+15%"))
	table.Add(Text("优化后"), Muted.Text("0%"))
	table.AddText("before", "-1%")
	table.Notes = []string{"A note."}
	return Document{
		{NewHeading(2, "Results"), table, Caption(""), NewList()},
		{NewParagraph("")},
		{
			Cards{{Title: "after", Status: Good.Text("passed"), Items: []string{"why"}}},
			Paragraph{Good.Text("PASS"), Text(": all is well")},
			Code{Language: "yaml", Text: "a:\n  b: 1\n"},
		},
	}
}

func TestText(t *testing.T) {
	const want = `Results
  variant  p99 change
  优化后         +15%
                   0%
  before          -1%
  A note.

after: passed
  - why
PASS: all is well

a:
  b: 1
`
	if got := sample().Text(Terminal{}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMarkdown(t *testing.T) {
	const want = `## Results

| variant | p99 change |
|---|--:|
| 优化后 | **+15%** |
|  | 0% |
| before | -1% |

- A note.

- after: **passed**
  - why

**PASS**: all is well

` + "```yaml\na:\n  b: 1\n```\n"
	if got := sample().Markdown(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMarkdownEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"db_demand of _x_":     `db_demand of \_x\_`,
		" - 1. a":              `\- 1. a`,
		"1. a":                 `1\. a`,
		"http://www.a.b :tada": `http\://www\.a.b \:tada`,
		"a\\b `c` ~d~ $e$ ![f": "a\\\\b \\`c\\` \\~d\\~ \\$e\\$ \\!\\[f",
	} {
		if got := (Document{{NewParagraph(text)}}).Markdown(); got != want+"\n" {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
	if got := (Document{{Code{Text: "```"}}}).Markdown(); got != "````\n```\n````\n" {
		t.Errorf("code ends its own fence:\n%s", got)
	}
}

func TestTextStaysTextInEveryBlock(t *testing.T) {
	const name = "<i>\x1b[2J\n# x"
	table := NewTable(name)
	table.AddText(name)
	table.Notes = []string{name}
	doc := Document{{
		NewHeading(1, name), NewParagraph(name),
		Paragraph{Bad.Text(name), Text(name)},
		Caption(name), NewList(name), table,
		Cards{{Title: name, Status: Bad.Text(name), Notes: []string{name}, Items: []string{name}}},
		Figure{Title: name, File: name},
		Code{Title: name, Caption: name, Text: "a"},
	}}
	page, err := doc.HTML(name)
	if err != nil {
		t.Fatal(err)
	}
	forbidden := map[string]string{doc.Text(Terminal{}): "\x1b", doc.Markdown(): "<i>", string(page): "<i>"}
	for output, markup := range forbidden {
		if strings.Contains(output, markup) || strings.Contains(output, "\x1b") || strings.Contains(output, "\n# x") {
			t.Errorf("the name became markup in\n%s", output)
		}
	}
	if got := strings.Count(string(page), "&lt;i&gt;"); got != 17 {
		t.Errorf("the page has the name %d times, want 17", got)
	}
}

func TestANarrowTerminalDropsColumnsInOrder(t *testing.T) {
	table := Table{Columns: []Column{
		{Title: "name"},
		{Title: "second", Numeric: true, DropOrder: 1},
		{Title: "first", Numeric: true, DropOrder: 2},
		{Title: "last", Numeric: true},
		{Title: "unmeasured", Optional: true},
	}}
	table.AddText("a", "1", "2", "3", "no data")
	headers := map[int]string{0: "name  second  first  last", 20: "name  second  last", 10: "name  last", 5: "name"}
	for width, want := range headers {
		got, _, _ := strings.Cut(Document{{table}}.Text(Terminal{Width: width}), "\n")
		if got != want {
			t.Errorf("in %d columns the header is %q, want %q", width, got, want)
		}
	}
}

func TestALinkStaysInTheFolder(t *testing.T) {
	for link, want := range map[string]string{
		"fixes/mutex.go.txt":  "fixes/mutex.go.txt",
		`a b)"<.txt`:          "a%20b%29%22%3C.txt",
		"javascript:alert(1)": "javascript%3Aalert%281%29",
		`\\host\file`:         "%5C%5Chost%5Cfile",
		"https://host/file":   "",
		"//host/file":         "",
		"../file":             "",
	} {
		span := Span{Text: "fix", Link: link}
		wantHTML, wantMarkdown := `<a href="`+want+`">fix</a>`, "[fix]("+want+")"
		if want == "" {
			wantHTML, wantMarkdown = "fix", "fix"
		}
		if html, markdown := htmlSpan(span), markdownSpan(span); html != wantHTML || markdown != wantMarkdown {
			t.Errorf("%s gave %s and %s", link, html, markdown)
		}
	}
}
