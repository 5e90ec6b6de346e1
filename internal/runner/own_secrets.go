package runner

import (
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/scenarios"
)

// learnSecrets finds what a user's program might repeat in its output: it gets
// our environment and the requests' headers, as well as its own settings.
func (o *ownService) learnSecrets(s *scenarios.Scenario) {
	values := slices.Concat(o.Command, o.Reset, slices.Collect(maps.Values(o.Env)), slices.Collect(maps.Values(o.Headers)))
	for _, stream := range s.Traffic {
		if stream.Request != nil {
			values = slices.AppendSeq(values, maps.Values(stream.Request.Headers))
		}
	}
	kept := s.Header().Source
	for _, name := range s.Document.Variables() {
		values = append(values, os.Getenv(name))
	}
	for _, value := range values {
		parts := []string{value, value[strings.LastIndexAny(value, " =")+1:]} // as in Bearer X and --password=X
		if u, err := url.Parse(value); err == nil {
			password, _ := u.User.Password()
			parts = append(parts, password)
		}
		// What the result's copy of the scenario shows is no secret. Nor is a
		// short text, which would only garble the output.
		o.written = append(o.written, slices.DeleteFunc(parts, func(part string) bool { return len(part) <= 3 || strings.Contains(kept, part) })...)
	}
	slices.SortFunc(o.written, func(a, b string) int { return len(b) - len(a) })
}

// hide removes secrets from what a program or a library said.
func (o *ownService) hide(text string) string {
	for _, secret := range o.written {
		text = strings.ReplaceAll(text, secret, "REDACTED")
	}
	return o.secrets.Hide(text)
}
