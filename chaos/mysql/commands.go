package mysql

import (
	"hash/maphash"
	"math"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
)

// The first byte of a command. Those that are not listed are answered with one packet.
const (
	comQuit            = 0x01
	comQuery           = 0x03
	comFieldList       = 0x04
	comProcessInfo     = 0x0a
	comChangeUser      = 0x11
	comBinlogDump      = 0x12
	comPrepare         = 0x16
	comExecute         = 0x17
	comSendLongData    = 0x18
	comCloseStatement  = 0x19
	comResetStatement  = 0x1a
	comFetch           = 0x1c
	comBinlogDumpGTID  = 0x1e
	comResetConnection = 0x1f
	comBulkExecute     = 0xfa // MariaDB's

	// notACommand marks a packet of a login or of a file.
	notACommand = -1
	// lastPreparedID lets a client of MariaDB run a statement before it has been told its ID.
	lastPreparedID = math.MaxUint32
)

// A commandReader is the frame.Handler of the client's packets.
type commandReader struct {
	*Reader
	answeredGreeting bool

	// Of the packet being read.
	code      int
	statement *preparedStatement
	hash      *maphash.Hash // of its parameters
}

func (c *commandReader) HeaderSize() int                      { return c.headerSize() }
func (*commandReader) ParseHeader(header []byte) frame.Header { return parseHeader(header) }

func (c *commandReader) Head(header frame.Header, head []byte) {
	c.code, c.statement, c.loginAsks = notACommand, nil, false
	payload := fields{rest: head}
	switch {
	case !c.answeredGreeting:
		c.answeredGreeting = true
		c.readCapabilities(&payload)
	case c.sendingFile: // its sequence numbers wrap round to 0
		c.sendingFile = header.Size > 0
	case header.Tag == 0:
		c.code = int(payload.fixed(1))
		c.startCommand(&payload)
	}
	if payload.short {
		c.conn.GiveUp(sqlstats.Malformed)
	}
}

func (c *commandReader) readCapabilities(payload *fields) {
	flags := payload.fixed(4)
	payload.skip(4 + 1 + 19) // the largest packet, the character set and filler
	flags |= payload.fixed(4) << 32
	c.capabilities &= flags
	switch {
	case c.has(clientSSL):
		c.conn.GiveUp(encrypted)
	case c.has(clientCompress | clientZstd):
		c.conn.GiveUp(compressed)
	case !c.has(clientProtocol41):
		c.conn.GiveUp(sqlstats.Malformed)
	}
}

func (c *commandReader) startCommand(payload *fields) {
	c.hash.Reset()
	switch c.code {
	case comQuery:
		if c.has(clientQueryAttributes) {
			payload.skipAttributes()
		}
	case comExecute:
		c.statement = c.findStatement(payload)
		c.skipToValues(payload)
	case comBulkExecute, comSendLongData, comResetStatement, comFetch:
		c.statement = c.findStatement(payload)
	case comCloseStatement:
		c.statements.Delete(uint32(payload.fixed(4)))
	}
	c.Rest(payload.rest)
}

func (c *commandReader) findStatement(payload *fields) *preparedStatement {
	id := uint32(payload.fixed(4))
	statement := c.statements.Get(id)
	if id == lastPreparedID {
		statement = c.lastPrepared
	}
	if statement != nil {
		return statement
	}
	if c.statements.Forgot() {
		c.conn.GiveUp(sqlstats.TooMany)
	}
	return &preparedStatement{Statement: sqltext.Unknown}
}

// skipToValues leaves the parameters' types out of the hash, since only a statement's first run must send them.
func (c *commandReader) skipToValues(payload *fields) {
	const countFollows = 1 << 3
	flags := payload.fixed(1)
	payload.skip(4) // the number of runs, which is 1
	count := uint64(c.statement.Placeholders)
	named := c.has(clientQueryAttributes)
	if named && (count > 0 || flags&countFollows != 0) {
		count = payload.lengthEncoded()
	}
	nulls, _ := payload.parameterTypes(count, named)
	c.Rest(nulls)
	payload.short = false // the server will refuse it, and the connection goes on
}

func (c *commandReader) Rest(piece []byte) {
	switch c.code {
	case comQuery, comPrepare:
		c.scanner.Write(piece)
	case comExecute, comBulkExecute, comSendLongData:
		_, _ = c.hash.Write(piece) // a hash never fails
	}
}

func (c *commandReader) End() {
	if c.conn.GaveUp() {
		return
	}
	switch c.code {
	case notACommand, comQuit, comCloseStatement: // these have no answer
	case comSendLongData: // nor has this
		maphash.WriteComparable(c.hash, c.statement.longData)
		c.statement.longData = c.hash.Sum64()
	case comQuery:
		c.sendQuery()
	case comPrepare:
		statements, _ := c.scanner.Finish() // the server refuses more than one
		c.lastPrepared = &preparedStatement{Statement: statements[0], preparing: c.conn.Prepare(statements[0])}
		c.await(command{expects: expectPrepared, statement: c.lastPrepared})
	case comExecute, comBulkExecute:
		query := c.conn.Send(c.statement.Statement, c.hash.Sum64()^c.statement.longData)
		c.statement.wasRun, c.statement.longData = true, 0
		c.await(command{expects: expectResult, queries: []sqlstats.Query{query}, statement: c.statement})
	case comResetStatement:
		c.statement.longData = 0
		c.await(command{expects: expectOnePacket})
	case comFetch, comFieldList:
		c.await(command{expects: expectFetchedRows, statement: c.statement})
	case comProcessInfo:
		c.await(command{expects: expectResult})
	case comChangeUser:
		c.statements = sqlstats.Registry[uint32, preparedStatement]{}
		c.await(command{expects: expectLogin})
	case comResetConnection:
		c.statements = sqlstats.Registry[uint32, preparedStatement]{}
		c.await(command{expects: expectOnePacket})
	case comBinlogDump, comBinlogDumpGTID:
		c.replicating = true
	default:
		c.await(command{expects: expectOnePacket})
	}
}

func (c *commandReader) sendQuery() {
	statements, ok := c.scanner.Finish()
	if !ok {
		c.conn.GiveUp(sqlstats.TooMany)
		return
	}
	queries := make([]sqlstats.Query, len(statements))
	for i, statement := range statements {
		queries[i] = c.conn.Send(statement, 0)
	}
	c.await(command{expects: expectResult, queries: queries})
}

func (c *commandReader) await(next command) {
	c.pending = append(c.pending, next)
	if len(c.pending) > sqlstats.MaxPending {
		c.conn.GiveUp(sqlstats.TooMany)
	}
}
