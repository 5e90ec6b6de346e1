// Package sqlwire reads a database's traffic, without being told which server it is.
// If the server speaks first it is MySQL, and if the client does it is PostgreSQL.
package sqlwire

import (
	"sync"

	"github.com/cachedrill/cachedrill/chaos/mysql"
	"github.com/cachedrill/cachedrill/chaos/postgres"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// openingSize is how many bytes it takes to recognise a protocol.
const openingSize = 5

const unknownProtocol = "is neither MySQL's protocol nor PostgreSQL's; " +
	"give any other server a proxy with a name of its own"

// ProxyConfig returns the observers and the handshake of a database's proxy. The caller adds its name and addresses.
func ProxyConfig(stats *sqlstats.Stats, tracker *usage.Tracker) proxy.Config {
	return proxy.Config{
		NewObserver: func() proxy.Observer { return newObserver(stats, tracker) },
		Handshake:   mysql.Login{},
	}
}

// A reader follows one protocol on one connection.
type reader interface {
	Request(chunk []byte)
	Reply(chunk []byte)
	// Waiting reports whether the server owes the client an answer.
	Waiting() bool
	Close()
}

// An observer gives a connection's bytes to the reader of its protocol, and changes none.
type observer struct {
	tracker *usage.Tracker

	mu                     sync.Mutex
	fromClient, fromServer []byte // held until there is a reader
	reader                 reader
	conn                   *sqlstats.Conn
}

func newObserver(stats *sqlstats.Stats, tracker *usage.Tracker) *observer {
	conn := stats.NewConn(tracker)
	conn.SetWaiting(stats.ExpectsGreeting())
	return &observer{tracker: tracker, conn: conn}
}

func (o *observer) Request(chunk []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reader != nil {
		o.reader.Request(chunk)
	} else {
		o.fromClient = append(o.fromClient, chunk...)
		o.chooseReader()
	}
	o.conn.SetWaiting(o.isWaiting())
	if o.conn.GaveUp() {
		o.tracker.Record(usage.Uncertain)
	}
	return chunk
}

func (o *observer) Reply(chunk []byte) []byte {
	if hold := o.takeHold(); hold != nil {
		hold()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reader != nil {
		o.reader.Reply(chunk)
	} else {
		o.fromServer = append(o.fromServer, chunk...)
		o.chooseReader()
	}
	o.conn.SetWaiting(o.isWaiting())
	return chunk
}

func (o *observer) takeHold() func() {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.conn.TakeHold()
}

// TurnedAway implements proxy.TurnedAwayObserver.
func (o *observer) TurnedAway() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.conn.Fail()
}

func (o *observer) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isWaiting() {
		o.conn.Fail()
	}
	if o.reader != nil {
		o.reader.Close()
	}
	o.conn.Close()
}

func (o *observer) isWaiting() bool { return o.reader != nil && !o.conn.GaveUp() && o.reader.Waiting() }

func (o *observer) chooseReader() {
	bothSpoke := len(o.fromClient) > 0 && len(o.fromServer) > 0
	switch {
	case bothSpoke: // before either had sent a whole message
		o.passThrough(unknownProtocol)
	case len(o.fromClient)+len(o.fromServer) < openingSize:
		return
	case len(o.fromServer) > 0 && mysql.Recognizes(o.fromServer):
		o.conn.Dialect = sqltext.MySQL
		o.reader = mysql.NewReader(o.conn)
		o.reader.Reply(o.fromServer)
	case len(o.fromClient) > 0 && postgres.Recognizes(o.fromClient):
		o.conn.Dialect = sqltext.PostgreSQL
		o.reader = postgres.NewReader(o.conn)
		o.reader.Request(o.fromClient)
	case usage.StartsTLSRecord(o.fromClient):
		o.passThrough(postgres.Encrypted)
	default:
		o.passThrough(unknownProtocol)
	}
	o.fromClient, o.fromServer = nil, nil
}

func (o *observer) passThrough(reason string) {
	o.reader = noReader{}
	o.conn.GiveUp(reason)
}

type noReader struct{}

func (noReader) Request([]byte) {}
func (noReader) Reply([]byte)   {}
func (noReader) Waiting() bool  { return false }
func (noReader) Close()         {}
