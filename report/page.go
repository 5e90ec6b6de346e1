package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"

	"github.com/cachedrill/cachedrill/internal/format"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle template.CSS
)

type image struct {
	Title string
	URL   template.URL
}

// page is report.html. It has no script and refers to nothing outside itself.
func (v *view) page(pictures []picture) ([]byte, error) {
	var images []image
	for _, p := range pictures {
		svg, err := p.SVG()
		if err != nil {
			return nil, err
		}
		images = append(images, image{p.Title, template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))})
	}
	t, err := template.New(Page).Funcs(template.FuncMap{"plain": format.Plain}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = t.Execute(&page, struct {
		opening
		Style                         template.CSS
		Setting, Source               string
		Results, Findings, Background []section
		Timeline, Plots               []image
	}{v.opening(), pageStyle, v.setting(), v.Source, v.results(), v.findings(), v.background(), images[:1], images[1:]})
	return page.Bytes(), err
}
