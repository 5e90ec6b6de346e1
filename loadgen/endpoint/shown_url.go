package endpoint

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
)

// longestShownURL keeps a huge key out of a report.
const longestShownURL = 300

// writtenOrigin matches the scheme and host of a URL whose variables are not expanded.
var writtenOrigin = regexp.MustCompile(`(?i)^https?://(\$\{\w+\}|[^/?#{])*`)

// shownURL is the URL of a request as a report may show it. It is made from what
// the user wrote, not from what was sent, so it holds no variable's value.
func shownURL(h HTTP, s loadgen.PreparedStream, t *Template, r loadgen.Request) string {
	written := strings.TrimSpace(h.URL)
	if s.Request != nil && strings.HasPrefix(s.Request.URL, "/") {
		written = writtenOrigin.FindString(written) + s.Request.URL
	} else if s.Request != nil {
		written = cmp.Or(s.Request.URL, written)
	}
	written, _, _ = strings.Cut(secret.Redact(written), "#")
	if t.keyFollowsURL {
		path, _, _ := strings.Cut(written, "?")
		written = path + keyMark
	}
	if s.KeysArePaths {
		r.Key, _, _ = strings.Cut(r.Key, "?") // a logged query may hold someone's token
	}
	shown := string(urlText(written, s.KeysArePaths).Append(nil, &r))
	if r.Key != "" {
		shown = secret.Redact(shown) // the keys may be tokens themselves
	}
	if len(shown) > longestShownURL {
		return strings.ToValidUTF8(shown[:longestShownURL], "") + "…"
	}
	return shown
}
