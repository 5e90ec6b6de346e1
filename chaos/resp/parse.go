package resp

import (
	"bytes"
	"strconv"
	"strings"
)

// cutCommand gives the first two words of the first command, in upper case, and
// what follows the command. A command that is cut short has no rest.
func cutCommand(chunk []byte) (words [2]string, rest []byte, ok bool) {
	count, rest, ok := cutLength(chunk, '*')
	if !ok {
		// Health checks are the only clients that still send commands inline.
		line, rest, _ := bytes.Cut(chunk, []byte("\n"))
		return [2]string{"PING"}, rest, bytes.EqualFold(bytes.TrimSpace(line), []byte("PING"))
	}
	const longestWord = 128
	for i := range count {
		size, after, ok := cutLength(rest, '$')
		if !ok || size > len(after)-len("\r\n") {
			return words, nil, i > 0
		}
		if i < len(words) && size <= longestWord {
			words[i] = strings.ToUpper(string(after[:size]))
		}
		rest = after[size+len("\r\n"):]
	}
	return words, rest, count > 0
}

// cutLength reads a line such as "*3\r\n".
func cutLength(b []byte, marker byte) (n int, rest []byte, ok bool) {
	if len(b) == 0 || b[0] != marker {
		return 0, nil, false
	}
	digits, rest, found := bytes.Cut(b[1:], []byte("\r\n"))
	n, err := strconv.Atoi(string(digits))
	return n, rest, found && err == nil && n >= 0
}
