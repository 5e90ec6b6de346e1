package document

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"reflect"

	"github.com/cachedrill/cachedrill/internal/format"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle template.CSS
)

// HTML returns the document as a page that has no script and refers to nothing outside itself.
func (d Document) HTML(title string) ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"plain":   format.Plain,
		"spans":   func(spans []Span) template.HTML { return template.HTML(joinSpans(spans, htmlSpan)) },
		"span":    func(span Span) template.HTML { return template.HTML(joinSpans([]Span{span}, htmlSpan)) },
		"shown":   Fields.shown,
		"kind":    func(b Block) string { return reflect.TypeOf(b).Name() },
		"dataURL": svgDataURL,
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, struct {
		Title    string
		Style    template.CSS
		Sections Document
	}{title, pageStyle, d.withoutEmpty()})
	return html.Bytes(), err
}

func htmlSpan(span Span) string {
	text := template.HTMLEscapeString(span.Text)
	if span.Literal {
		text = "<code>" + text + "</code>"
	}
	if href := span.href(); href != "" {
		text = `<a href="` + href + `">` + text + "</a>"
	}
	if span.Tone == Plain {
		return text
	}
	return `<span class="` + template.HTMLEscapeString(string(span.Tone)) + `">` + text + "</span>"
}

func svgDataURL(svg []byte) template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
}
