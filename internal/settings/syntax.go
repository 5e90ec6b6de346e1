package settings

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// unknownAlias is the library's message that quotes a value, which may be a password.
var unknownAlias = regexp.MustCompile(`unknown anchor '.*' referenced`)

// slips are what typing or pasting leaves, for which the library's words name no cause.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, where YAML needs spaces"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)^[ -]*\w*:?[\x{a0}\x{3000}：]`), "has a no-break or full-width character in place of a plain space or colon"},
}

// explain rewords the library's syntax error.
func explain(err error, name string, data []byte) error {
	message := unknownAlias.ReplaceAllString(err.Error(), "a value starts with *, but names no anchor; quote it if it is text")
	text := name + strings.Replace(syntaxError.ReplaceAllString(message, ":$1: not valid YAML: "), "::", ":", 1)
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			text += fmt.Sprintf("; line %d %s", bytes.Count(data[:at[0]], []byte("\n"))+1, slip.cause)
		}
	}
	return errors.New(text)
}
