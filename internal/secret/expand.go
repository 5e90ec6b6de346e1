package secret

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// variable matches ${NAME}, and $${NAME}, which stands for the text ${NAME} itself.
var variable = regexp.MustCompile(`\$\$?\{([A-Za-z_]\w*)\}`)

// An Escape makes a value safe to stand between the text before and after it.
type Escape func(before, value, after string) string

// Expand replaces each ${NAME} by its value. If a variable is not set, it says
// so, and still returns the rest of the text.
func Expand(text string) (string, error) { return ExpandEscaped(text, nil) }

// ExpandEscaped is Expand that passes each value through escape, unless its
// variable is the whole text.
func ExpandEscaped(text string, escape Escape) (string, error) {
	var (
		out    strings.Builder
		err    error
		copied int
	)
	for _, match := range variable.FindAllStringSubmatchIndex(text, -1) {
		token, name := text[match[0]:match[1]], text[match[2]:match[3]]
		out.WriteString(text[copied:match[0]])
		copied = match[1]
		if isEscaped(token) {
			out.WriteString(token[1:])
			continue
		}
		value, set := os.LookupEnv(name)
		if !set {
			err = cmp.Or(err, fmt.Errorf("the environment variable %s is not set", name))
		}
		if escape != nil && token != text {
			value = escape(text[:match[0]], value, text[copied:])
		}
		out.WriteString(value)
	}
	return out.String() + text[copied:], err
}

// ExpandAll is Expand for several texts. It returns the first error.
func ExpandAll(texts ...string) ([]string, error) {
	var (
		all   []string
		first error
	)
	for _, text := range texts {
		expanded, err := Expand(text)
		all = append(all, expanded)
		first = cmp.Or(first, err)
	}
	return all, first
}

// Names lists the variables that the texts refer to, sorted and each once.
func Names(texts ...string) []string {
	var names []string
	for _, text := range texts {
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			if !isEscaped(match[0]) {
				names = append(names, match[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isEscaped reports whether a match of variable is $${NAME}.
func isEscaped(token string) bool { return strings.HasPrefix(token, "$$") }
