package postgres

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
)

// The types of a client's messages that matter here.
const (
	msgStartup      = 0 // it has none
	msgBind         = 'B'
	msgClose        = 'C'
	msgExecute      = 'E'
	msgFunctionCall = 'F'
	msgParse        = 'P'
	msgQuery        = 'Q'
	msgSync         = 'S'
	msgCopyDone     = 'c'
	msgCopyFail     = 'f'

	frontendTypes = "BCDEFHPQSXcdfp" // all that there are
)

// The codes that start a client's first message, in place of a version.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

// A portal is a statement with its parameters.
type portal struct {
	statement  sqltext.Statement
	parameters uint64
	wasRun     bool
}

// A frontendReader is the frame.Handler of the client's messages.
type frontendReader struct {
	*Reader
	portals sqlstats.Registry[string, portal]

	// Of the message being read.
	message   byte
	name      string // of the statement or portal that it makes or runs
	statement sqltext.Statement
	inText    bool
	hash      *maphash.Hash // of its parameters
}

func (f *frontendReader) HeaderSize() int {
	switch {
	case f.conn.GaveUp():
		return 0
	case f.phase != started:
		return lengthSize
	}
	return headerSize
}

func (f *frontendReader) ParseHeader(header []byte) frame.Header {
	if f.phase == started && strings.IndexByte(frontendTypes, header[0]) < 0 {
		f.conn.GiveUp(sqlstats.Malformed)
	}
	return f.parseHeader(header)
}

func (f *frontendReader) Head(header frame.Header, head []byte) {
	f.message, f.inText, f.loginAsks = header.Tag, false, false
	if f.phase != started {
		f.message = msgStartup
		f.readStartup(head)
		return
	}
	switch f.message {
	case msgQuery:
		f.inText = true
	case msgParse:
		f.name, head = f.cutName(head)
		f.inText = true
	case msgBind:
		var statement string
		f.name, head = f.cutName(head)
		statement, head = f.cutName(head)
		f.statement = f.findStatement(statement)
		f.hash.Reset()
	case msgExecute:
		f.name, _ = f.cutName(head)
	case msgClose:
		f.readClose(head)
	}
	f.Rest(head)
}

func (f *frontendReader) readStartup(head []byte) {
	const majorVersion = 3
	var code uint32
	if len(head) >= lengthSize {
		code = binary.BigEndian.Uint32(head)
	}
	switch {
	case code == sslRequest, code == gssRequest:
		f.phase = askedToSecure
	case code == cancelRequest: // the query that it cancels gets an error on its own connection
	case code>>16 == majorVersion:
		f.phase = started
		f.await(step{kind: stepSync}) // a login ends with ReadyForQuery too
	default:
		f.conn.GiveUp(sqlstats.Malformed)
	}
}

func (f *frontendReader) cutName(payload []byte) (name string, rest []byte) {
	const longestName = 63
	before, rest, found := bytes.Cut(payload, []byte{0})
	if !found {
		f.conn.GiveUp(sqlstats.Malformed)
	}
	return string(before[:min(len(before), longestName)]), rest
}

func (f *frontendReader) findStatement(name string) sqltext.Statement {
	if statement := f.statements.Get(name); statement != nil {
		return *statement
	}
	if f.statements.Forgot() {
		f.conn.GiveUp(sqlstats.TooMany)
	}
	return sqltext.Unknown // prepared in SQL, or not at all
}

func (f *frontendReader) readClose(head []byte) {
	if target, isStatement := bytes.CutPrefix(head, []byte("S")); isStatement {
		name, _ := f.cutName(target)
		f.statements.Delete(name)
	} else if target, isPortal := bytes.CutPrefix(head, []byte("P")); isPortal {
		name, _ := f.cutName(target)
		f.portals.Delete(name)
	}
}

func (f *frontendReader) Rest(piece []byte) {
	switch {
	case f.inText:
		text, _, ended := bytes.Cut(piece, []byte{0})
		f.scanner.Write(text)
		f.inText = !ended
	case f.message == msgBind:
		_, _ = f.hash.Write(piece) // a hash never fails
	}
}

func (f *frontendReader) End() {
	if f.conn.GaveUp() {
		return
	}
	switch f.message {
	case msgQuery:
		f.sendQuery()
	case msgParse:
		statements, _ := f.scanner.Finish() // the server refuses more than one
		statement := statements[0]
		undo := &parse{name: f.name, parsed: &statement, replaced: f.statements.Get(f.name)}
		f.statements.Put(f.name, &statement)
		f.await(step{kind: stepParse, query: f.conn.Prepare(statement), parse: undo})
	case msgBind:
		f.portals.Put(f.name, &portal{statement: f.statement, parameters: f.hash.Sum64()})
	case msgExecute:
		f.execute()
	case msgSync:
		if !f.copyingIn {
			f.await(step{kind: stepSync})
		}
	case msgFunctionCall:
		f.await(step{kind: stepQueryEnd})
	case msgCopyDone, msgCopyFail:
		f.copyingIn = false
		f.await(step{kind: stepCopyEnd})
	}
}

func (f *frontendReader) sendQuery() {
	statements, ok := f.scanner.Finish()
	if !ok {
		f.conn.GiveUp(sqlstats.TooMany)
		return
	}
	for _, statement := range statements {
		f.await(step{kind: stepQuery, query: f.conn.Send(statement, 0)})
	}
	f.await(step{kind: stepQueryEnd})
}

func (f *frontendReader) execute() {
	p := f.portals.Get(f.name)
	if p == nil || p.wasRun { // one that was not bound here is a cursor, which its DECLARE counted
		f.await(step{kind: stepResume})
		return
	}
	p.wasRun = true
	f.await(step{kind: stepExecute, query: f.conn.Send(p.statement, p.parameters)})
}

func (f *frontendReader) await(next step) {
	f.pending = append(f.pending, next)
	if len(f.pending) > sqlstats.MaxPending {
		f.conn.GiveUp(sqlstats.TooMany)
	}
}
