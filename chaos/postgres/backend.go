package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
)

// The types of a server's messages that matter here. Rows, notices and notifications end nothing.
const (
	msgParseComplete   = '1'
	msgCommandComplete = 'C'
	msgError           = 'E'
	msgCopyIn          = 'G'
	msgEmptyQuery      = 'I'
	msgAuthentication  = 'R'
	msgParameterStatus = 'S'
	msgCopyBoth        = 'W'
	msgReadyForQuery   = 'Z'
	msgPortalSuspended = 's'
)

// A backendReader is the frame.Handler of the server's messages.
type backendReader struct {
	*Reader
	failed      bool // since the last ReadyForQuery
	skipsToSync bool // because what failed was not a simple query
}

func (b *backendReader) HeaderSize() int {
	switch {
	case b.conn.GaveUp():
		return 0
	case b.phase == askedToSecure:
		return 1
	}
	return headerSize
}

func (b *backendReader) ParseHeader(header []byte) frame.Header {
	if len(header) == headerSize {
		return b.parseHeader(header)
	}
	b.phase = starting
	switch header[0] {
	case 'N':
	case 'S':
		b.conn.GiveUp(Encrypted)
	case 'G':
		b.conn.GiveUp(gssEncrypted)
	default: // an error from a server that cannot take the connection, and so will run no query
		b.conn.Fail()
		return frame.Header{Size: maxStartup}
	}
	return frame.Header{}
}

// The messages that end a query are short, so Head has all of each.
func (*backendReader) Rest([]byte) {}
func (*backendReader) End()        {}

func (b *backendReader) Head(header frame.Header, head []byte) {
	b.loginAsks = header.Tag == msgAuthentication
	switch header.Tag {
	case msgParseComplete:
		if b.nextIs(stepParse) {
			b.drop(1)
		}
	case msgCommandComplete:
		b.complete(outcomeOf(head))
	case msgEmptyQuery, msgPortalSuspended:
		b.complete(sqlstats.Answered)
	case msgError:
		b.failed, b.copyingIn = true, false
		b.skipsToSync = b.nextIs(stepParse, stepExecute, stepResume)
	case msgReadyForQuery:
		b.ready()
	case msgCopyIn:
		b.startCopy()
	case msgCopyBoth:
		b.replicating = true
	case msgParameterStatus:
		var status pgproto3.ParameterStatus
		if status.Decode(head) == nil && status.Name == "standard_conforming_strings" {
			b.scanner.BackslashEscapes = status.Value == "off"
		}
	}
}

func outcomeOf(commandComplete []byte) sqlstats.Outcome {
	var message pgproto3.CommandComplete
	if message.Decode(commandComplete) != nil {
		return sqlstats.Answered
	}
	if tag := string(message.CommandTag); tag == "SELECT 0" || tag == "COPY 0" {
		return sqlstats.NoRow
	}
	return sqlstats.Answered
}

// nextIs reports whether the step that the server is at is of one of the kinds.
func (b *backendReader) nextIs(kinds ...stepKind) bool {
	for len(b.pending) > 0 && b.pending[0].kind == stepCopyEnd {
		b.drop(1)
	}
	return len(b.pending) > 0 && slices.Contains(kinds, b.pending[0].kind)
}

func (b *backendReader) complete(outcome sqlstats.Outcome) {
	switch {
	case b.nextIs(stepExecute, stepQuery):
		b.conn.Finish(b.pending[0].query, outcome)
		b.drop(1)
	case b.nextIs(stepResume):
		b.drop(1)
	case b.nextIs(stepQueryEnd): // the query had more statements than were told apart
	default:
		b.conn.GiveUp(sqlstats.Malformed)
	}
}

func (b *backendReader) ready() {
	outcome := sqlstats.Answered
	if b.failed {
		outcome = sqlstats.Refused
	}
	last := slices.IndexFunc(b.pending, func(s step) bool {
		return s.kind == stepSync || s.kind == stepQueryEnd && !b.skipsToSync
	})
	b.endSteps(last+1, outcome)
	b.failed, b.skipsToSync, b.replicating = false, false, false
}

// startCopy drops each Sync that the server will ignore. A client sends one
// after Execute as usual, not knowing that the statement is a COPY FROM STDIN.
func (b *backendReader) startCopy() {
	if !b.nextIs(stepExecute, stepQuery) {
		return
	}
	b.copyingIn = true
	b.pending = slices.DeleteFunc(b.pending, func(s step) bool {
		b.copyingIn = b.copyingIn && s.kind != stepCopyEnd
		return b.copyingIn && s.kind == stepSync
	})
}
