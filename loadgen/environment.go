package loadgen

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// variable matches ${NAME}, and $${NAME}, which stands for that text itself.
var variable = regexp.MustCompile(`\$\$?\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// An environment expands variables, and remembers their values in order to keep
// them out of messages.
type environment struct {
	hidden []string // each value, then its ${NAME}
	err    error    // about the first variable that is not set
}

// expand replaces each variable by its value, passed through escape with the
// text on either side. A variable that is the whole text is not escaped.
func (e *environment) expand(text string, escape func(before, value, after string) string) string {
	var out strings.Builder
	done := 0
	for _, m := range variable.FindAllStringSubmatchIndex(text, -1) {
		mark, name := text[m[0]:m[1]], text[m[2]:m[3]]
		out.WriteString(text[done:m[0]])
		if done = m[1]; strings.HasPrefix(mark, "$$") {
			out.WriteString(mark[1:])
			continue
		}
		value, set := os.LookupEnv(name)
		if !set {
			e.err = cmp.Or(e.err, fmt.Errorf("the environment variable %s is not set", name))
		}
		if value != "" {
			e.hidden = append(e.hidden, value, mark)
		}
		if escape != nil && mark != text {
			value = escape(text[:m[0]], value, text[done:])
		}
		out.WriteString(value)
	}
	return out.String() + text[done:]
}

func (e *environment) hide(text string) string { return strings.NewReplacer(e.hidden...).Replace(text) }
