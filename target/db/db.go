// Package db is the reference service's database: a real MySQL or SQLite table of product versions, given
// a known capacity so that a drill overloads it at the same point on every machine.
//
// A DB reads and writes products through the capacity model of pool.go. Load and Reset prepare the tables
// before a run, and like DB.Scan they are outside the model and its counts.
//
// With Settings.CPU the query time is 0, so the pool only counts connections, and a read is the real work of page.go.
//
// The package does not import a SQLite driver, which is slow to compile. A program that opens SQLite must
// import modernc.org/sqlite itself.
package db

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// Settings describe the server: a model that saturates by queueing, or with CPU a real one that runs out of it.
type Settings struct {
	Connections int           `yaml:"connections" default:"50" min:"1" max:"10000" scale:"true" doc:"The server's total concurrency, whatever the instances."`
	QueryTime   time.Duration `yaml:"query_time" default:"10ms" max:"10s" doc:"How long a query holds its connection on average; 0s gives the bare server."`
	CPU         float64       `yaml:"cpu" max:"1024" doc:"Holds the server to this many cores, such as 0.25, and makes each read a real query of six tables. It replaces the model and its query_time."`
	// Rest is the part of QueryTime for which a connection is withheld after it has answered.
	// Only a scale sets it, so that whole connections can stand for a fraction of one.
	Rest time.Duration `yaml:"-"`
}

// A DB is the products table behind a modelled pool of connections.
type DB struct {
	*tables
	pool    *pool
	catalog *catalog.Catalog
	keys    *keyStats
	read    func(context.Context, catalog.ID) (version int64, err error)

	demand, notFound, failures *atomic.Int64
}

// Open connects to the database. ctx bounds only that.
func Open(ctx context.Context, at Location, s Settings, products *catalog.Catalog, counts *counter.Set) (*DB, error) {
	t, err := openTables(at, s.Connections)
	if err != nil {
		return nil, err
	}
	read, ready := t.version, min(s.Connections, usualConnections)
	if s.CPU > 0 {
		// The server is ours, and would pay for each later handshake out of its allowance.
		read, ready = t.pageVersion, s.Connections
	}
	if err := t.connect(ctx, ready); err != nil {
		return nil, errors.Join(err, t.conns.Close())
	}
	counts.Of(record.DBShed) // reported beside the demand even when nothing can shed
	return &DB{
		tables: t, pool: newPool(s, counts), catalog: products, keys: newKeyStats(counts), read: read,
		demand: counts.Of(record.DBDemand), notFound: counts.Of(record.DBNotFound), failures: counts.Of(record.DBErrors),
	}, nil
}

// CancelQueries cancels the reads and writes of products that are running, and fails all later ones.
func (db *DB) CancelQueries() { db.pool.cancel() }

// Close cancels the queries that are running, and fails all later ones.
func (db *DB) Close() error {
	db.CancelQueries()
	return db.conns.Close()
}

// Product reads the row as the query begins, so its answer is one query time old.
func (db *DB) Product(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	db.demand.Add(1)
	db.keys.observe(id)
	var version int64
	err := db.pool.read(ctx, func(ctx context.Context) (err error) {
		version, err = db.read(ctx, id)
		if !catalog.Answered(err) {
			db.failures.Add(1)
			return fmt.Errorf("read product %d from the database: %w", id, err)
		}
		return err
	})
	if errors.Is(err, catalog.ErrNotFound) {
		db.notFound.Add(1)
	}
	if err != nil {
		return catalog.Product{}, err
	}
	return db.catalog.Product(id, version), nil
}

// Update adds one to a product's version, or inserts it. It commits as the query ends.
func (db *DB) Update(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	var version int64
	err := db.pool.write(ctx, func(ctx context.Context) (err error) {
		version, err = db.upsert(ctx, id)
		return err
	})
	if err != nil {
		return catalog.Product{}, fmt.Errorf("write product %d to the database: %w", id, err)
	}
	return db.catalog.Product(id, version), nil
}

// Impair announces a fault on the way to the database that lasts for d.
// Meanwhile, what the fault adds to a query comes on top of the query time.
func (db *DB) Impair(d time.Duration) { db.pool.network.impair(d) }
