package db

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// The change log and the table of peers are how instances catch up on each other's writes; cache/changes.go has
// the protocol. Their statements are outside the capacity model and its counts, as if on connections that the
// server keeps for them, so a queue of product reads does not delay them. Faults on the database do.
//
// Times are the server's, in microseconds, so the instances' clocks need not agree.

func (t *tables) logTable() string   { return t.products + "_log" }
func (t *tables) peersTable() string { return t.products + "_peers" }

// createChangeLog makes the two tables anew.
func (t *tables) createChangeLog(ctx context.Context) error {
	return t.exec(ctx,
		"DROP TABLE IF EXISTS "+t.logTable(),
		"DROP TABLE IF EXISTS "+t.peersTable(),
		"CREATE TABLE "+t.logTable()+
			" (writer BIGINT, seq BIGINT, logged BIGINT NOT NULL, ids TEXT NOT NULL, PRIMARY KEY (writer, seq))",
		"CREATE TABLE "+t.peersTable()+" (peer BIGINT PRIMARY KEY, lease_end BIGINT NOT NULL, heard TEXT NOT NULL)")
}

func (t *tables) emptyChangeLog(ctx context.Context) error {
	return t.exec(ctx, "DELETE FROM "+t.logTable(), "DELETE FROM "+t.peersTable())
}

// clock is an SQL expression of the time at an offset from now.
func (t *tables) clock(offset time.Duration) string {
	now := "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"
	if t.driver == sqliteDriver {
		now = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)"
	}
	return fmt.Sprintf("(%s + %d)", now, offset.Microseconds())
}

// ReserveConnections allows n connections beyond those that the model can keep busy. SQLite keeps its one,
// which a modelled query holds only for its statement.
func (db *DB) ReserveConnections(n int) {
	if db.driver != sqliteDriver {
		total := db.conns.Stats().MaxOpenConnections + n
		db.conns.SetMaxOpenConns(total)
		db.conns.SetMaxIdleConns(total)
	}
}

// LogChanges adds changes to the log. After an error, they may be logged again.
func (db *DB) LogChanges(ctx context.Context, c catalog.Changes) error {
	ids, err := json.Marshal(c.IDs)
	if err != nil {
		return err
	}
	const statement = "REPLACE INTO %s VALUES (%d, %d, %s, '%s')"
	return db.exec(ctx, fmt.Sprintf(statement, db.logTable(), c.Writer, c.Last, db.clock(0), ids))
}

// ChangesAfter returns the rows of the log that lie past the cursors, each writer's in order.
func (db *DB) ChangesAfter(ctx context.Context, heard catalog.Cursors) (changes []catalog.Changes, err error) {
	// Each condition is a range of the primary key, so rows that were heard are not read.
	var conditions []string
	known := []string{"0"} // no writer's name; an empty list is not SQL
	for writer, last := range heard {
		conditions = append(conditions, fmt.Sprintf("(writer = %d AND seq > %d)", writer, last))
		known = append(known, fmt.Sprint(writer))
	}
	conditions = append(conditions, "writer NOT IN ("+strings.Join(known, ",")+")")
	const query = "SELECT writer, seq, ids FROM %s WHERE %s ORDER BY writer, seq"
	rows, err := db.conns.QueryContext(ctx, fmt.Sprintf(query, db.logTable(), strings.Join(conditions, " OR ")))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c catalog.Changes
		var ids []byte
		if err := rows.Scan(&c.Writer, &c.Last, &ids); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(ids, &c.IDs); err != nil {
			return nil, fmt.Errorf("read table %s: %w", db.logTable(), err)
		}
		changes = append(changes, c)
	}
	return changes, rows.Err()
}

// TrimChangeLog removes the changes that were logged, and the leases that ended, more than age ago.
func (db *DB) TrimChangeLog(ctx context.Context, age time.Duration) error {
	return db.exec(ctx,
		"DELETE FROM "+db.logTable()+" WHERE logged < "+db.clock(-age),
		"DELETE FROM "+db.peersTable()+" WHERE lease_end < "+db.clock(-age))
}

// RenewLease records that a peer holds a lease for d from now, and what it has heard.
func (db *DB) RenewLease(ctx context.Context, peer int64, d time.Duration, heard catalog.Cursors) error {
	cursors, err := json.Marshal(heard)
	if err != nil {
		return err
	}
	return db.exec(ctx, fmt.Sprintf("REPLACE INTO %s VALUES (%d, %s, '%s')", db.peersTable(), peer, db.clock(d), cursors))
}

// EndLease removes a peer's lease.
func (db *DB) EndLease(ctx context.Context, peer int64) error {
	return db.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE peer = %d", db.peersTable(), peer))
}

// LeaseHolders returns the peers whose leases have not ended, and what each had heard when it last renewed.
func (db *DB) LeaseHolders(ctx context.Context) (map[int64]catalog.Cursors, error) {
	rows, err := db.conns.QueryContext(ctx, "SELECT peer, heard FROM "+db.peersTable()+" WHERE lease_end >= "+db.clock(0))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	holders := map[int64]catalog.Cursors{}
	for rows.Next() {
		var peer int64
		var cursors []byte
		if err := rows.Scan(&peer, &cursors); err != nil {
			return nil, err
		}
		var heard catalog.Cursors
		if err := json.Unmarshal(cursors, &heard); err != nil {
			return nil, fmt.Errorf("read table %s: %w", db.peersTable(), err)
		}
		holders[peer] = heard
	}
	return holders, rows.Err()
}
