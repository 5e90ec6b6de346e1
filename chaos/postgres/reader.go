// Package postgres reads PostgreSQL's protocol, versions 3.0 and 3.2, and pairs statements with their results.
package postgres

import (
	"encoding/binary"
	"slices"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
)

const (
	// A message is a type, a length that counts itself, and a payload. A client's first has no type.
	lengthSize = 4
	headerSize = 1 + lengthSize
	// headSize holds the names that start a message. The server keeps 63 bytes of each.
	headSize = 1024
	// maxStartup is the longest first message that the server accepts.
	maxStartup = 10_000
)

// Why a connection cannot be read.
const (
	// Encrypted is also the reason for one that starts with TLS, as under sslnegotiation=direct.
	Encrypted    = "is encrypted; set sslmode=disable in the service's PostgreSQL client for the drill"
	gssEncrypted = "is encrypted; set gssencmode=disable in the service's PostgreSQL client for the drill"
)

// A phase is how far a connection has come.
type phase uint8

const (
	starting      phase = iota // the client's next message has no type
	askedToSecure              // and the server's next is one byte, which accepts or refuses encryption
	started
)

// A Reader pairs one connection's statements with their results. It is not safe for concurrent use.
//
// The server answers in order, and ends each simple query and each Sync with ReadyForQuery. So the
// Reader queues the client's messages as steps, and takes them off as their answers arrive. After an
// error the server skips to the next ReadyForQuery, and so whatever is then still queued before that
// point has failed. Each query that was given to Conn.Send is in pending until Conn.Finish is given it.
//
// Rows and parameters may be a gigabyte long, and pgproto3 decodes only whole messages. So it is
// used for the short ones, and the long ones are read in pieces.
type Reader struct {
	conn              *sqlstats.Conn
	requests, replies frame.Splitter
	scanner           *sqltext.Scanner

	phase       phase
	pending     []step
	statements  sqlstats.Registry[string, sqltext.Statement]
	loginAsks   bool // the server has asked the client for the next step of a login
	replicating bool // the first pending query streams changes, and is not meant to end
	copyingIn   bool // the server is reading COPY data, and ignores Sync
}

type stepKind uint8

const (
	stepParse    stepKind = iota
	stepExecute           // the first Execute of a portal
	stepResume            // a later one, which fetches more rows of the same query
	stepSync              // answered by ReadyForQuery
	stepQuery             // one statement of a simple query
	stepQueryEnd          // answered by ReadyForQuery, unless it is skipped on the way to a Sync
	stepCopyEnd           // has no answer
)

// A step is a client's message, or part of one, that the server has not yet answered.
type step struct {
	kind  stepKind
	query sqlstats.Query
	parse *parse
}

// A parse holds what is needed to undo a Parse that fails.
type parse struct {
	name             string
	parsed, replaced *sqltext.Statement
}

// NewReader returns a Reader for a connection on which nothing has been sent.
func NewReader(conn *sqlstats.Conn) *Reader {
	r := &Reader{conn: conn, scanner: sqltext.NewScanner(sqltext.PostgreSQL)}
	r.requests = frame.Splitter{Handler: &frontendReader{Reader: r, hash: sqltext.NewHash()}, HeadSize: headSize}
	r.replies = frame.Splitter{Handler: &backendReader{Reader: r}, HeadSize: headSize}
	return r
}

// Recognizes reports whether a client's first bytes, of which there are at least five, may be PostgreSQL's.
func Recognizes(start []byte) bool {
	length := binary.BigEndian.Uint32(start)
	return length >= 2*lengthSize && length <= maxStartup
}

// Request reads the client's next bytes.
func (r *Reader) Request(chunk []byte) { r.requests.Write(chunk) }

// Reply reads the server's next bytes.
func (r *Reader) Reply(chunk []byte) { r.replies.Write(chunk) }

// Waiting reports whether the server owes the client an answer.
func (r *Reader) Waiting() bool {
	isOwed := slices.ContainsFunc(r.pending, func(s step) bool { return s.kind != stepCopyEnd })
	return r.phase == askedToSecure || isOwed && !r.loginAsks && !r.replicating
}

// Close counts the queries that were never answered.
func (r *Reader) Close() { r.endSteps(len(r.pending), sqlstats.Unanswered) }

// endSteps removes the first n steps, which have had no answer of their own.
func (r *Reader) endSteps(n int, outcome sqlstats.Outcome) {
	var unprepared *step // a Parse that no Execute follows
	for i := range r.pending[:n] {
		switch s := &r.pending[i]; s.kind {
		case stepParse:
			r.undo(s.parse)
			unprepared = s
		case stepExecute, stepQuery:
			r.conn.Finish(s.query, outcome)
			unprepared = nil
		}
	}
	if unprepared != nil && outcome != sqlstats.Answered {
		r.conn.FailToPrepare(unprepared.query, outcome)
	}
	r.drop(n)
}

// undo gives a name back to the statement that had it, which the server does not replace.
func (r *Reader) undo(p *parse) {
	if p.name != "" && p.replaced != nil && r.statements.Get(p.name) == p.parsed {
		r.statements.Put(p.name, p.replaced)
	}
}

func (r *Reader) drop(n int) {
	clear(r.pending[:n])
	if n == len(r.pending) {
		r.pending = r.pending[:0] // to use its memory again
	} else {
		r.pending = r.pending[n:]
	}
}

// parseHeader reads a header with or without a type.
func (r *Reader) parseHeader(header []byte) frame.Header {
	length := int32(binary.BigEndian.Uint32(header[len(header)-lengthSize:]))
	if length < lengthSize {
		r.conn.GiveUp(sqlstats.Malformed)
		return frame.Header{}
	}
	return frame.Header{Size: int(length) - lengthSize, Tag: header[0]}
}
