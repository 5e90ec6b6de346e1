package loadgen

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
)

// longestShownURL keeps a huge key out of a report.
const longestShownURL = 300

// writtenOrigin matches the scheme and host of a URL whose variables are not expanded.
var writtenOrigin = regexp.MustCompile(`(?i)^https?://(\$\{\w+\}|[^/?#{])*`)

// shownURL is the URL of a request as a report may show it. It is made from what
// the user wrote, not from what was sent, so it holds no variable's value.
func shownURL(h HTTP, s Stream, m *message, r Request) string {
	written := strings.TrimSpace(h.URL)
	if s.Request != nil && strings.HasPrefix(s.Request.URL, "/") {
		written = writtenOrigin.FindString(written) + s.Request.URL
	} else if s.Request != nil {
		written = cmp.Or(s.Request.URL, written)
	}
	written, _, _ = strings.Cut(secret.Redact(written), "#")
	path, query, hasQuery := strings.Cut(written, "?")

	escape := escapeSegment
	if m.keysArePaths {
		if m.keyFollowsURL {
			path, hasQuery = path+keyMark, false
		}
		path, escape = strings.ReplaceAll(path, "/"+keyMark, keyMark), escapeTarget
		r.Key, _, _ = strings.Cut(r.Key, "?") // a logged query may hold someone's token
	}
	t := template(nil).with(path, escape)
	if hasQuery {
		t = t.with("?"+query, url.QueryEscape)
	}
	shown := string(t.append(nil, &r))
	if r.Key != "" {
		shown = secret.Redact(shown) // the keys may be tokens themselves
	}
	if len(shown) > longestShownURL {
		return strings.ToValidUTF8(shown[:longestShownURL], "") + "…"
	}
	return shown
}
