package settings

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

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
	text := name + strings.Replace(syntaxError.ReplaceAllString(err.Error(), ":$1: not valid YAML: "), "::", ":", 1)
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			text += fmt.Sprintf("; line %d %s", bytes.Count(data[:at[0]], []byte("\n"))+1, slip.cause)
		}
	}
	return errors.New(text)
}
