package target

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// database is a real server given a known capacity: each query holds one of a
// fixed number of connections for queryTime on average, and the rest wait in line.
// A fault on the network adds its delay to that.
type database struct {
	*tables
	life      context.Context // queries run under this, never under a request's deadline
	catalog   *Catalog
	queryTime time.Duration   // until the answer
	rest      time.Duration   // after it; see Database.Rest
	free      chan connection // a channel serves its waiters first come, first served
	keys      *keyWatch
	network   *network

	demand, queries, notFound, failures, writes, busy *atomic.Int64
}

type connection struct {
	freed time.Time
	// overrun is how much longer than their due its queries have held it.
	// Later queries give it back, so that late wake-ups cost no capacity.
	overrun time.Duration
}

const (
	// maxOverrun keeps a stalled server from being repaid with a burst.
	maxOverrun = 25 * time.Millisecond
	// deadSocket is the silence after which a connection is taken for lost.
	deadSocket = 30 * time.Second
	// openAtStart stays under MySQL's default limit of 151 connections.
	openAtStart = 64
)

func newDatabase(life context.Context, t *tables, d Database, catalog *Catalog, c *counters) *database {
	db := &database{
		tables: t, life: life, catalog: catalog, queryTime: d.QueryTime - d.Rest, rest: d.Rest,
		free: make(chan connection, d.Connections), keys: newKeyWatch(c), network: newNetwork(),
		demand: c.of(record.DBDemand), queries: c.of(record.DBQueries), notFound: c.of(record.DBNotFound),
		failures: c.of(record.DBErrors), writes: c.of(record.DBWrites), busy: c.of(record.DBBusyTime),
	}
	c.of(record.DBShed) // shown beside demand even when nothing can shed
	for range d.Connections {
		db.free <- connection{}
	}
	return db
}

// connect fills the pool, so that the first queries pay for no handshake.
func (db *database) connect(ctx context.Context) error {
	for range min(db.Stats().MaxOpenConnections, openAtStart) {
		conn, err := db.Conn(ctx)
		if err != nil {
			return fmt.Errorf("connect to the database: %w", err)
		}
		defer conn.Close()
	}
	return nil
}

// Product reads the row as the query begins, so its answer is queryTime old.
func (db *database) Product(ctx context.Context, id ID) (Product, error) {
	db.demand.Add(1)
	db.keys.asked(id)
	var version int64
	err := db.read(ctx, func(ctx context.Context) (err error) {
		version, err = db.version(ctx, id)
		if !answered(err) {
			db.failures.Add(1)
			return fmt.Errorf("read product %d from the database: %w", id, err)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		db.notFound.Add(1)
	}
	if err != nil {
		return Product{}, err
	}
	return db.catalog.Product(id, version), nil
}

// update commits as the query ends.
func (db *database) update(ctx context.Context, id ID) (Product, error) {
	var version int64
	err := db.write(ctx, func(ctx context.Context) (err error) {
		version, err = db.upsert(ctx, id)
		return err
	})
	if err != nil {
		return Product{}, fmt.Errorf("write product %d to the database: %w", id, err)
	}
	return db.catalog.Product(id, version), nil
}

func (db *database) read(ctx context.Context, statement func(context.Context) error) error {
	return db.hold(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
		sent := time.Now()
		err := statement(ctx)
		delay := db.network.delay(sent, err)
		if answered(err) {
			time.Sleep(time.Until(due.Add(delay)))
			db.queries.Add(1)
		}
		return delay, err
	})
}

func (db *database) write(ctx context.Context, statement func(context.Context) error) error {
	return db.hold(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
		time.Sleep(time.Until(due))
		sent := time.Now()
		err := statement(ctx)
		if err == nil {
			db.writes.Add(1)
		}
		return db.network.delay(sent, err), err
	})
}

// A query should last until due, plus the delay that the network adds. It
// returns that delay, which later queries do not give back.
type query func(ctx context.Context, due time.Time) (delay time.Duration, err error)

// hold waits for a connection until the request's deadline, and runs a query.
// The query is not cancelled with its request: that would close the socket and
// leave the server working on it unseen.
func (db *database) hold(request context.Context, run query) error {
	began := time.Now()
	conn, err := db.acquire(request)
	if err != nil {
		return err
	}
	if conn.freed.After(began) {
		began = conn.freed
	}
	ctx, cancel := context.WithTimeout(db.life, deadSocket)
	defer cancel()
	delay, err := run(ctx, began.Add(db.queryTime-conn.overrun))

	conn.freed = time.Now()
	held := conn.freed.Sub(began)
	conn.overrun = min(max(conn.overrun+held-delay-db.queryTime, 0), maxOverrun)
	rest := db.restAfter(held, delay, err)
	db.busy.Add((held + rest).Microseconds())
	db.release(conn, rest)
	return err
}

// restAfter is how long a connection is withheld after a query. It is in
// proportion to the query's time, so that a fault costs its true share of the capacity.
func (db *database) restAfter(held, delay time.Duration, err error) time.Duration {
	if db.rest == 0 {
		return 0
	}
	if answered(err) {
		held = db.queryTime + delay // without the late wake-up, which later queries give back
	}
	return time.Duration(float64(held) * float64(db.rest) / float64(db.queryTime))
}

// release frees a connection once it has rested. A late timer costs no
// capacity, since the next query is timed from when the rest should have ended.
func (db *database) release(conn connection, rest time.Duration) {
	if rest == 0 {
		db.free <- conn
		return
	}
	conn.freed = conn.freed.Add(rest)
	time.AfterFunc(rest, func() { db.free <- conn })
}

// acquire gives an idle connection even to a request that is past its
// deadline, as a server does that cannot know its client has left.
func (db *database) acquire(request context.Context) (connection, error) {
	select {
	case conn := <-db.free:
		return conn, nil
	default:
	}
	if err := request.Err(); err != nil {
		return connection{}, err
	}
	select {
	case conn := <-db.free:
		return conn, nil
	case <-request.Done():
		return connection{}, request.Err()
	}
}
