package scenarios

import (
	"maps"
	"regexp"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
)

var plainHeader = regexp.MustCompile(`(?i)^(accept(-\w+)?|content-(type|encoding|language)|host|user-agent|cache-control)$`)

// redact hides what may be a secret, for the copy that results keep. Headers
// are hidden unless known to be harmless; elsewhere a secret goes by its name.
func redact(t *settings.Tree) *settings.Tree {
	previous := ""
	return t.Rewrite(func(path []string, text string) string {
		var parent, key string
		if n := len(path); n >= 2 {
			parent, key = path[n-2], path[n-1]
		}
		argument := slices.Contains([]string{"command", "reset", "run", "undo"}, parent)
		afterFlag := argument && secret.IsFlag(previous)
		previous = text
		switch {
		case secret.IsReference(text) || len(path) > 0 && path[0] == "description":
			return text
		case afterFlag, parent == "headers" && !plainHeader.MatchString(key), parent == "env" && secret.IsName(key):
			return secret.Redacted
		}
		return secret.Redact(text)
	})
}

// WrittenSecret names a setting that seems to hold a secret, not a ${NAME}.
func (d Document) WrittenSecret() (path string, found bool) {
	written, kept := d.tree.Flatten(), redact(d.tree).Flatten()
	for _, path := range slices.Sorted(maps.Keys(written)) {
		if written[path] != kept[path] {
			return path, true
		}
	}
	return "", false
}
