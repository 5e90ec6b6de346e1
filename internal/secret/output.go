package secret

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// TailSize is how much of the end of a program's output LastLines needs.
const TailSize = 8192

// An OutputFilter makes what a user's program printed fit for a record. The zero
// value hides only the usual forms of secrets.
type OutputFilter struct {
	secrets    *Set
	unrecorded []string // the longest first
}

// NewOutputFilter hides secrets, and also the values that a record must not
// hold: arguments, environment values and bodies. A program inherits our
// environment, so it hides what is named like a secret there too.
func NewOutputFilter(secrets *Set, unrecorded []string) OutputFilter {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if isSecretName(name) && len(value) >= fragmentLength && !strings.HasPrefix(value, "/") {
			unrecorded = append(unrecorded, value)
		}
	}
	// The longest go first, so that one value within another leaves nothing of it.
	slices.SortFunc(unrecorded, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	isHarmless := func(value string) bool { return len(value) < minEmbeddedLength || isReference(value) }
	return OutputFilter{secrets, slices.DeleteFunc(unrecorded, isHarmless)}
}

// replaceValue replaces a value in a text. A short one must stand as a word, or the
// argument "start" would take the middle out of "restarted".
func replaceValue(text, value string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], value) && (len(value) >= fragmentLength || isWholeWord(text, i, i+len(value))) {
			out.WriteString(redactedText)
			i += len(value) - 1
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

// LastLines returns the last n lines of a program's output, given its last TailSize bytes.
func (f OutputFilter) LastLines(tail string, n int) string {
	// Secrets go first, since a value that overlaps one could split it into
	// pieces too short to be recognised.
	text := f.secrets.Hide(tail)
	for _, value := range f.unrecorded {
		text = replaceValue(text, value)
	}
	if len(tail) >= TailSize {
		// The cut may have left the end of a secret, too short to be recognised.
		text = strings.ToValidUTF8(text[min(fragmentLength, len(text)):], "")
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	text = strings.Join(lines[max(len(lines)-n, 0):], "\n")
	const longestLine = 300
	return strings.ToValidUTF8(text[max(len(text)-n*longestLine, 0):], "")
}
