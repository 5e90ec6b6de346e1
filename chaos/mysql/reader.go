package mysql

import (
	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
)

const (
	// commandHead holds the types of the most parameters that a statement may have, 65,535.
	commandHead = 256 << 10
	// replyHead holds a greeting. Of any other reply, the first 21 bytes say all that is needed.
	replyHead = 256
)

// Why a connection cannot be read.
const (
	encrypted = "is encrypted; turn TLS off in the service's MySQL client " +
		"(ssl-mode=DISABLED, or tls=false in Go) for the drill"
	compressed = "is compressed; turn compression off in the service's MySQL client (compress=false) for the drill"
)

// A Reader pairs one connection's commands with their results. It is not safe for concurrent use.
//
// A server's packet does not say what it is: a row, a column count and an OK may all start with
// the same byte. So the Reader keeps the commands that await an answer in order, and follows the
// answer to the first of them packet by packet. Two invariants hold:
//
//   - Each command that the server will answer is in pending, from its last byte to its answer's last.
//   - Each query that was given to Conn.Send is in one pending command, until Conn.Finish is given it.
//
// A packet that fits nowhere ends the reading, since any count after it would be a guess.
type Reader struct {
	conn              *sqlstats.Conn
	requests, replies frame.Splitter
	scanner           *sqltext.Scanner

	// capabilities are the server's once it has greeted, and those of both sides once the client has answered.
	capabilities uint64
	pending      []command
	statements   sqlstats.Registry[uint32, preparedStatement]
	lastPrepared *preparedStatement
	loginAsks    bool // the server has asked the client for the next step of a login
	sendingFile  bool // the client's packets are the file of a LOAD DATA LOCAL
	replicating  bool // the rest is a binary log, and holds no query
}

// A command awaits its answer.
type command struct {
	expects   expectation
	queries   []sqlstats.Query   // that have no result yet
	statement *preparedStatement // that it prepares, runs or fetches from

	// Of the procedure that is running, which may return several results.
	callHadResult, callFoundRows bool
}

type preparedStatement struct {
	sqltext.Statement
	preparing  sqlstats.Query
	wasRun     bool
	longData   uint64 // a hash of the parameters that were sent ahead of the next run
	unreadRows bool   // it has a cursor from which nothing was fetched
}

// NewReader returns a Reader for a connection on which nothing has been sent.
func NewReader(conn *sqlstats.Conn) *Reader {
	r := &Reader{conn: conn, scanner: sqltext.NewScanner(sqltext.MySQL), pending: []command{{expects: expectGreeting}}}
	r.requests = frame.Splitter{Handler: &commandReader{Reader: r, hash: sqltext.NewHash()}, HeadSize: commandHead}
	r.replies = frame.Splitter{Handler: &resultReader{Reader: r}, HeadSize: replyHead}
	return r
}

// Recognizes reports whether a server's first bytes, of which there are at least five, are MySQL's.
func Recognizes(start []byte) bool {
	return isGreeting(start) || start[sequenceIndex] == 0 && start[headerSize] == packetError
}

// Request reads the client's next bytes.
func (r *Reader) Request(chunk []byte) { r.requests.Write(chunk) }

// Reply reads the server's next bytes.
func (r *Reader) Reply(chunk []byte) { r.replies.Write(chunk) }

// Waiting reports whether the server owes the client an answer.
func (r *Reader) Waiting() bool { return len(r.pending) > 0 && !r.loginAsks }

// Close counts the queries that were never answered.
func (r *Reader) Close() {
	for len(r.pending) > 0 {
		r.endCommand(sqlstats.Unanswered)
	}
}

// endCommand removes the first pending command, and gives its remaining queries an outcome.
func (r *Reader) endCommand(outcome sqlstats.Outcome) {
	first := r.pending[0]
	for _, query := range first.queries {
		r.conn.Finish(query, outcome)
	}
	// If a run was sent straight after the statement, it is the run that fails.
	if first.expects == expectPrepared && !first.statement.wasRun {
		r.conn.FailToPrepare(first.statement.preparing, outcome)
	}
	r.pending[0] = command{}
	r.pending = r.pending[1:]
}

func (r *Reader) has(capability uint64) bool { return r.capabilities&capability != 0 }

// headerSize is 0 once there is nothing more to read.
func (r *Reader) headerSize() int {
	if r.replicating || r.conn.GaveUp() {
		return 0
	}
	return headerSize
}
