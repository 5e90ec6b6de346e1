package scenarios

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
)

// Secrets returns the values of the document's variables, and the secrets that
// it spells out.
func (d Document) Secrets() *secret.Set { return secret.InScenario(d.tree) }

// OutputFilter returns the filter for what the document's programs print.
func (d Document) OutputFilter() secret.OutputFilter {
	dirs := []string{d.Dir, d.commandDir(d.tree.At("target", "dir").Text())}
	for _, name := range d.tree.At("variants").Keys() {
		dirs = append(dirs, d.commandDir(d.tree.At("variants", name, "target", "dir").Text()))
	}
	// The name of a script is no secret, and a stack trace is of no use without it.
	isFile := func(value string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, value))
			return err == nil
		})
	}
	return secret.NewOutputFilter(d.Secrets(), slices.DeleteFunc(secret.Unrecorded(d.tree), isFile))
}

// LiteralSecret names a setting in which a secret seems to be written out, in place of a ${NAME}.
func (d Document) LiteralSecret() (path string, found bool) {
	written, redacted := d.tree.Flatten(), secret.RedactScenario(d.tree).Flatten()
	for _, path := range slices.Sorted(maps.Keys(written)) {
		if written[path] != redacted[path] {
			return path, true
		}
	}
	return "", false
}
