package resp

import (
	"strconv"
	"strings"
)

// Info holds the fields of a reply to INFO or CLUSTER INFO.
type Info map[string]string

// ParseInfo reads lines of the form "name:value", and skips all others.
func ParseInfo(text string) Info {
	fields := Info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = strings.TrimSpace(value)
		}
	}
	return fields
}

// Number returns a numeric field, or 0 if it is absent.
func (i Info) Number(field string) float64 {
	n, _ := strconv.ParseFloat(i[field], 64)
	return n
}
