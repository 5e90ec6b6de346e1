package scenarios

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/settings"
)

const (
	hidden     = "REDACTED"
	secretWord = `(?:passw|passphrase|pwd|secret|token|auth|credential|signature|session|cookie|(?:api|access|private)[-_]?key)`
)

var (
	variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)
	// reference is a value that names its secret rather than holds it.
	reference    = regexp.MustCompile(`^(?i:(?:bearer|basic|token) )?(?:\$\{\w+\}|\{key\})$`)
	plainHeader  = regexp.MustCompile(`(?i)^(accept(-\w+)?|content-(type|encoding|language)|host|user-agent|cache-control)$`)
	secretName   = regexp.MustCompile(`(?i)` + secretWord + `|(^|_)(pass|key|dsn)$`)
	secretFlag   = regexp.MustCompile(`(?i)^(-a|-u|--user|--?[\w.-]*(` + secretWord + `[\w.-]*|pass))$`)
	secretInText = []*regexp.Regexp{
		regexp.MustCompile(`(://[^:/@\s]*:)([^\s]+)(@)`),
		regexp.MustCompile(`(://)([^:/@\s]+)(@[^@]*$)`),
		regexp.MustCompile(`(?i)((?:` + secretWord + `[\w.-]*|[?&](?:key|sig|pass))=)([^&\s]+)()`),
		regexp.MustCompile(`(?i)(` + secretWord + `[\w.-]*"\s*:\s*")((?:[^"\\]|\\.)*)(")`),
		regexp.MustCompile(`(?i)(^[\w-]*` + secretWord + `[\w-]*: )(.+)()`),
	}
)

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
		afterFlag := argument && secretFlag.MatchString(previous)
		previous = text
		switch {
		case reference.MatchString(text) || len(path) > 0 && path[0] == "description":
			return text
		case afterFlag, parent == "headers" && !plainHeader.MatchString(key), parent == "env" && secretName.MatchString(key):
			return hidden
		}
		return Redact(text)
	})
}

// Redact hides the passwords and tokens in a URL, argument or body.
func Redact(text string) string {
	for _, pattern := range secretInText {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if parts == nil || reference.MatchString(parts[2]) {
				return match
			}
			return parts[1] + hidden + parts[3]
		})
	}
	return text
}

// An Environment expands ${NAME}, and remembers the values so as to hide them.
type Environment struct{ values []string }

// Expand replaces each ${NAME} in the texts. Every variable must be set.
func (e *Environment) Expand(texts ...string) (expanded []string, err error) {
	for _, text := range texts {
		expanded = append(expanded, variable.ReplaceAllStringFunc(text, func(match string) string {
			value, ok := os.LookupEnv(match[2 : len(match)-1])
			if !ok {
				err = fmt.Errorf("the environment variable in %s is not set", match)
			}
			e.values = append(e.values, value)
			return value
		}))
	}
	return expanded, err
}

// Hide removes secrets from what a program or a library said.
func (e *Environment) Hide(text string) string {
	for _, value := range e.values {
		if len(value) > 3 { // shorter ones are not secrets, and would garble the text
			text = strings.ReplaceAll(text, value, hidden)
		}
	}
	return Redact(text)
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
