package repro

import (
	"embed"
	"slices"
	"strings"
	"text/template"

	"github.com/cachedrill/cachedrill/internal/settings"
)

//go:embed timelines/*.yaml.tmpl
var templates embed.FS

// timelineText fills in a check's template, and adds the audited service's settings.
func timelineText(check string, audited *settings.Tree, stream string, v values) (string, error) {
	// All of the user's text goes through these functions, and so through the YAML encoder.
	request := audited.At("traffic", stream, "request")
	functions := template.FuncMap{
		"list":          func(keys []string) string { return settings.List("", keys...).Line() },
		"request":       func() string { return requestLine(request) },
		"absentRequest": func() string { return requestLine(expectingNotFound(request)) },
	}
	name := check + ".yaml.tmpl"
	timeline, err := template.New(name).Funcs(functions).ParseFS(templates, "timelines/"+name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if err := timeline.Execute(&text, v); err != nil {
		return "", err
	}
	return text.String() + "\n" + serviceSettings(audited).YAML(), nil
}

// requestLine is the last line of a stream that has a request of its own.
func requestLine(request *settings.Tree) string {
	if request.Len() == 0 {
		return ""
	}
	return "\n    request: " + request.Line()
}

// expectingNotFound adds the rule that makes 404 a right answer for a stream.
func expectingNotFound(request *settings.Tree) *settings.Tree {
	rule, _ := settings.Parse("", []byte("[{status: 404, is: not_found}]")) // it is valid
	return request.With(settings.Concat(request.At("outcomes"), rule), "outcomes")
}

// serviceSettings are the parts of the audited scenario that a timeline keeps.
func serviceSettings(audited *settings.Tree) *settings.Tree {
	kept := []string{"target", "proxies", "redis"}
	service := audited.Only(func(key string) bool { return slices.Contains(kept, key) })
	// The expectations are about the wire's figures, which metrics would replace, and the audit's clients hang up.
	return service.With(service.At("target").Without("metrics", "on_timeout"), "target")
}
