package mysql

import (
	"regexp"

	"github.com/cachedrill/cachedrill/chaos/postgres"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

var (
	// namesTable matches a statement that reads or writes data.
	namesTable = regexp.MustCompile(`(?i)(from|into|update|call)[\s"\x60]`)
	// namesHealthTable matches one on a table that may be there only to be probed.
	namesHealthTable = regexp.MustCompile(`(?i)(from|into|update)\s+\S*(` + usage.HealthCheckWords + `)`)
	// upkeepStatement matches what drivers and health checks send.
	upkeepStatement = regexp.MustCompile(
		`(?i)^\W*(ping\W*)?(select\s+(\d+(\s+from\s+dual)?|@@[^;]*|version\(\))|(set|show|use)\s[^;]*)?\W*$`)
)

// An Observer watches one connection, and tells statements on tables from the rest.
// A database's proxy is not told which server it leads to, so this reads PostgreSQL
// too: both send a statement as text, after five bytes that say what it is.
type Observer struct {
	Tracker *usage.Tracker

	encrypted bool
	// usedTable says that a statement has named a table. If it was a prepared one,
	// the client runs it again by its number alone.
	usedTable bool
}

// Request implements proxy.Observer.
func (o *Observer) Request(chunk []byte) []byte {
	o.Tracker.Record(o.classify(chunk))
	return chunk
}

// Close implements proxy.Observer.
func (*Observer) Close() {}

func (o *Observer) classify(chunk []byte) usage.Purpose {
	if o.encrypted || usage.StartsTLSRecord(chunk) {
		o.encrypted = true
		return usage.Uncertain
	}
	const prefix, longestRead = 5, 4096
	text := chunk[min(len(chunk), prefix):min(len(chunk), longestRead)]
	switch {
	case upkeepStatement.Match(text): // a ping or a goodbye has no text, and matches too
		return usage.Upkeep
	case postgres.IsLogin(chunk):
		return usage.Upkeep
	case namesHealthTable.Match(text):
		return usage.Uncertain
	case o.usedTable || namesTable.Match(text):
		o.usedTable = true
		return usage.Work
	}
	return usage.Uncertain
}

// Reply implements proxy.Observer. Replies show nothing that is needed.
func (*Observer) Reply(chunk []byte) []byte { return chunk }
