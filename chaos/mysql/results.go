package mysql

import (
	"bytes"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
)

// An expectation is what a command's answer goes on with.
type expectation uint8

const (
	expectGreeting    expectation = iota
	expectLogin                   // questions, until an OK
	expectOnePacket               // of any kind
	expectPrepared                // a statement's ID, and how many definitions follow
	expectDefinitions             // the last of those
	expectResult                  // an OK, a request for a file, or a number of columns
	expectColumnsEOF              // the EOF between columns and rows, unless it is deprecated
	expectRows                    // until an EOF
	expectFetchedRows             // the same, from a cursor
)

// progressReport starts a packet of MariaDB's that looks like an error and ends nothing.
var progressReport = []byte{packetError, 0xff, 0xff}

// A resultReader is the frame.Handler of the server's packets.
type resultReader struct {
	*Reader
	definitions uint64 // of columns or parameters, still to be passed over
	hasRows     bool   // the result being read

	// A packet is acted on at its End, since the client has its answer only then.
	size int
	head []byte
}

func (r *resultReader) HeaderSize() int                      { return r.headerSize() }
func (*resultReader) ParseHeader(header []byte) frame.Header { return parseHeader(header) }
func (*resultReader) Rest([]byte)                            {}

func (r *resultReader) Head(header frame.Header, head []byte) {
	r.size, r.head = header.Size, append(r.head[:0], head...)
}

func (r *resultReader) End() {
	isError := r.size > 0 && r.head[0] == packetError
	switch {
	case bytes.HasPrefix(r.head, progressReport):
	case isError && len(r.pending) == 0: // the server says why it is about to hang up
	case isError:
		if expects := r.pending[0].expects; expects == expectGreeting || expects == expectLogin {
			r.conn.Fail()
		}
		r.definitions, r.hasRows, r.loginAsks = 0, false, false
		r.endCommand(sqlstats.Refused)
	case len(r.pending) == 0:
		r.conn.GiveUp(sqlstats.Malformed)
	case r.definitions > 0:
		r.definitions--
		r.endIfPrepared()
	default:
		payload := fields{rest: r.head}
		r.readPacket(&r.pending[0], &payload)
		if payload.short {
			r.conn.GiveUp(sqlstats.Malformed)
		}
	}
}

func (r *resultReader) readPacket(c *command, payload *fields) {
	startsWith := func(first byte) bool { return r.size > 0 && r.head[0] == first }
	// A row starts with the byte of an EOF only if its first value fills the packet.
	isEOF := startsWith(packetEOF) && r.size < maxPayload
	switch c.expects {
	case expectGreeting:
		r.readGreeting(payload)
		c.expects, r.loginAsks = expectLogin, true
	case expectLogin:
		r.loginAsks = !startsWith(packetOK) && !bytes.Equal(r.head, []byte{packetMoreData, fastAuthOK})
		if startsWith(packetOK) {
			r.readStatus(payload)
			r.endCommand(sqlstats.Answered)
		}
	case expectOnePacket:
		r.endCommand(sqlstats.Answered)
	case expectPrepared:
		r.readPrepared(c, payload)
	case expectResult:
		switch {
		case startsWith(packetOK):
			r.endResult(c, r.readStatus(payload), sqlstats.Answered)
		case startsWith(packetLocalFile):
			r.sendingFile = true
		default:
			r.readColumnCount(c, payload)
		}
	case expectColumnsEOF:
		c.expects = expectRows
		if !isEOF {
			r.conn.GiveUp(sqlstats.Malformed)
		} else if status := r.readStatus(payload); status&statusCursorExists != 0 {
			r.endRows(c, status)
		}
	default:
		if isEOF {
			r.endRows(c, r.readStatus(payload))
		} else {
			r.hasRows = true
		}
	}
}

func (r *resultReader) readGreeting(payload *fields) {
	_, payload.rest, _ = bytes.Cut(payload.rest, []byte{0}) // the protocol's version and the server's
	payload.skip(4 + 8 + 1)                                 // the connection's ID, a nonce and filler
	r.capabilities = payload.fixed(2)
	payload.skip(1 + 2) // the character set and the status
	r.capabilities |= payload.fixed(2) << 16
	payload.skip(1 + 6) // the nonce's length and filler
	if extended := payload.fixed(4); !r.has(clientLongPassword) {
		r.capabilities |= extended << 32
	}
}

// readStatus returns the flags of an OK or an EOF.
func (r *resultReader) readStatus(payload *fields) uint64 {
	if payload.fixed(1) == packetEOF && !r.has(clientDeprecateEOF) {
		payload.skip(2) // warnings
	} else {
		payload.lengthEncoded() // rows affected
		payload.lengthEncoded() // the last ID inserted
	}
	status := payload.fixed(2)
	r.scanner.BackslashEscapes = status&statusNoBackslashEscapes == 0
	return status
}

func (r *resultReader) readPrepared(c *command, payload *fields) {
	payload.skip(1)
	id := payload.fixed(4)
	columns := payload.fixed(2)
	parameters := payload.fixed(2)
	c.statement.Placeholders = int(parameters)
	r.statements.Put(uint32(id), c.statement)

	const metadataFlag = 12 // its index, after filler and warnings
	omitted := r.has(clientOptionalMetadata) && r.size > metadataFlag && r.head[metadataFlag] == 0
	if !omitted {
		r.definitions = parameters + columns
		if !r.has(clientDeprecateEOF) {
			r.definitions += min(parameters, 1) + min(columns, 1)
		}
	}
	c.expects = expectDefinitions
	r.endIfPrepared()
}

func (r *resultReader) endIfPrepared() {
	if r.definitions == 0 && r.pending[0].expects == expectDefinitions {
		r.endCommand(sqlstats.Answered)
	}
}

func (r *resultReader) readColumnCount(c *command, payload *fields) {
	r.definitions = payload.lengthEncoded()
	if r.has(clientOptionalMetadata|mariaDBCacheMetadata) && bytes.Equal(payload.rest, []byte{0}) {
		r.definitions = 0 // the client has them already
	}
	c.expects = expectColumnsEOF
	if r.has(clientDeprecateEOF) {
		c.expects = expectRows
	}
}

func (r *resultReader) endRows(c *command, status uint64) {
	isEmpty := !r.hasRows
	r.hasRows = false
	switch {
	case c.expects == expectFetchedRows:
		if c.statement != nil && c.statement.unreadRows {
			c.statement.unreadRows = false
			if isEmpty && status&statusCursorExists == 0 {
				r.conn.EmptyCursor(c.statement.Statement)
			}
		}
		r.endCommand(sqlstats.Answered)
	case status&statusCursorExists != 0 && c.statement != nil:
		c.statement.unreadRows = true
		r.endResult(c, status, sqlstats.Answered)
	case len(c.queries) > 0 && c.queries[0].IsCall && status&statusMoreResults != 0:
		// A procedure's results end with an OK of its own.
		c.expects = expectResult
		c.callFoundRows = c.callFoundRows || !isEmpty
		c.callHadResult = true
	case isEmpty:
		r.endResult(c, status, sqlstats.NoRow)
	default:
		r.endResult(c, status, sqlstats.Answered)
	}
}

// endResult ends the command's first query, and the command too if no result follows.
func (r *resultReader) endResult(c *command, status uint64, outcome sqlstats.Outcome) {
	if c.callHadResult && !c.callFoundRows {
		outcome = sqlstats.NoRow
	}
	c.expects, c.callHadResult, c.callFoundRows = expectResult, false, false
	if len(c.queries) > 0 {
		r.conn.Finish(c.queries[0], outcome)
		c.queries = c.queries[1:]
	}
	if status&statusMoreResults == 0 {
		r.endCommand(sqlstats.Answered)
	}
}
