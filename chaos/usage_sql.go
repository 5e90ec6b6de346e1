package chaos

import (
	"encoding/binary"
	"regexp"
)

var (
	// namesTable matches a statement that reads or writes data.
	namesTable = regexp.MustCompile(`(?i)(from|into|update|call)[\s"\x60]`)
	// namesHealthTable matches one on a table that may be there only to be probed.
	namesHealthTable = regexp.MustCompile(`(?i)(from|into|update)\s+\S*(` + healthCheckWords + `)`)
	// upkeepStatement matches what drivers and health checks send.
	upkeepStatement = regexp.MustCompile(
		`(?i)^\W*(ping\W*)?(select\s+(\d+(\s+from\s+dual)?|@@[^;]*|version\(\))|(set|show|use)\s[^;]*)?\W*$`)
)

// A sqlClassifier tells statements on tables from the rest. MySQL and PostgreSQL
// both send a statement as text, after five bytes that say what it is.
type sqlClassifier struct {
	encrypted bool
	// named says that the connection has named a table. It may run that statement
	// again by a number alone.
	named bool
}

func (c *sqlClassifier) request(chunk []byte) purpose {
	if c.encrypted || startsTLSRecord(chunk) {
		c.encrypted = true
		return uncertain
	}
	const prefix, longestRead = 5, 4096
	text := chunk[min(len(chunk), prefix):min(len(chunk), longestRead)]
	switch {
	case upkeepStatement.Match(text): // a ping or a goodbye has no text, and matches too
		return upkeep
	case isPostgresLogin(chunk):
		return upkeep
	case namesHealthTable.Match(text):
		return uncertain
	case c.named || namesTable.Match(text):
		c.named = true
		return work
	}
	return uncertain
}

// isPostgresLogin matches a start-up message or a request for TLS, which begin
// with their length, and a password, which begins with a p and its length.
func isPostgresLogin(chunk []byte) bool {
	isStartUp := len(chunk) >= 4 && int(binary.BigEndian.Uint32(chunk)) == len(chunk)
	isPassword := len(chunk) >= 5 && chunk[0] == 'p' && int(binary.BigEndian.Uint32(chunk[1:])) == len(chunk)-1
	return isStartUp || isPassword
}

func (*sqlClassifier) reply([]byte) {}
