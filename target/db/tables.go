package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// tables is the service's part of a database, with no model of its capacity.
//
// Statements hold only integers and a checked table name. They are sent as text because a statement with
// arguments costs MySQL three round trips.
type tables struct {
	conns                    *sql.DB
	driver, products, outbox string
}

const (
	rowsPerScan   = 20_000
	rowsPerInsert = 200_000
)

// Load makes the tables anew, with every product at version 1.
func Load(ctx context.Context, at Location, d catalog.Data) error {
	return withTables(at, "load", func(t *tables) error {
		if err := t.createChangeLog(ctx); err != nil {
			return err
		}
		keyType := "BIGINT"
		if t.driver == sqliteDriver {
			keyType = "INTEGER" // only this spelling makes the key SQLite's rowid
		}
		err := t.exec(ctx,
			"DROP TABLE IF EXISTS "+t.products,
			"DROP TABLE IF EXISTS "+t.outbox,
			"CREATE TABLE "+t.products+" (id "+keyType+" PRIMARY KEY, version BIGINT NOT NULL)",
			"CREATE TABLE "+t.outbox+" (ticket "+keyType+" PRIMARY KEY, id BIGINT NOT NULL)",
			"INSERT INTO "+t.products+" VALUES (1, 1)")
		// The server copies the rows it has, which is far quicker than sending them.
		const copyRows = "INSERT INTO %[1]s SELECT id + %[2]d, 1 FROM %[1]s WHERE id <= %[3]d"
		for have := int64(1); err == nil && have < int64(d.Products); {
			more := min(have, int64(d.Products)-have, rowsPerInsert)
			err = t.exec(ctx, fmt.Sprintf(copyRows, t.products, have, more))
			have += more
		}
		return err
	})
}

// Reset undoes every write since Load.
func Reset(ctx context.Context, at Location, d catalog.Data) error {
	return withTables(at, "reset", func(t *tables) error {
		if err := t.emptyChangeLog(ctx); err != nil {
			return err
		}
		return t.exec(ctx,
			fmt.Sprintf("DELETE FROM %s WHERE id > %d", t.products, int64(d.Products)),
			"UPDATE "+t.products+" SET version = 1 WHERE version > 1",
			"DELETE FROM "+t.outbox)
	})
}

// withTables lends use one connection. The verb says in an error what it was for.
func withTables(at Location, verb string, use func(*tables) error) error {
	t, err := openTables(at, 1)
	if err != nil {
		return err
	}
	defer t.conns.Close()
	if err := use(t); err != nil {
		return fmt.Errorf("%s table %s: %w", verb, t.products, err)
	}
	return nil
}

func (t *tables) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.conns.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (t *tables) version(ctx context.Context, id catalog.ID) (version int64, err error) {
	err = t.conns.QueryRowContext(ctx, fmt.Sprintf("SELECT version FROM %s WHERE id = %d", t.products, id)).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, catalog.ErrNotFound
	}
	return version, err
}

const (
	sqliteUpsert = "INSERT INTO %s VALUES (%d, 1) ON CONFLICT (id) DO UPDATE SET version = version + 1 RETURNING version"
	// MySQL has no RETURNING, but reports the argument of LAST_INSERT_ID.
	mysqlUpsert = "INSERT INTO %s VALUES (%d, LAST_INSERT_ID(1)) " +
		"ON DUPLICATE KEY UPDATE version = LAST_INSERT_ID(version + 1)"
)

// upsert adds one to a product's version, or inserts it, in one statement.
func (t *tables) upsert(ctx context.Context, id catalog.ID) (version int64, err error) {
	if t.driver == sqliteDriver {
		err = t.conns.QueryRowContext(ctx, fmt.Sprintf(sqliteUpsert, t.products, id)).Scan(&version)
		return version, err
	}
	result, err := t.conns.ExecContext(ctx, fmt.Sprintf(mysqlUpsert, t.products, id))
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// Scan visits the products from first to last, a page at a time so that other queries get their turn.
func (t *tables) Scan(ctx context.Context, first, last catalog.ID, visit func(id catalog.ID, version int64)) error {
	const page = "SELECT id, version FROM %s WHERE id BETWEEN %d AND %d ORDER BY id LIMIT %d"
	for {
		n, err := t.queryIDs(ctx, fmt.Sprintf(page, t.products, first, last, rowsPerScan), func(id catalog.ID, v int64) {
			visit(id, v)
			first = id + 1
		})
		if err != nil {
			return fmt.Errorf("read table %s: %w", t.products, err)
		}
		if n < rowsPerScan {
			return nil
		}
	}
}

// queryIDs runs a query whose columns are an ID and an integer, and returns how many rows it gave.
func (t *tables) queryIDs(ctx context.Context, query string, visit func(catalog.ID, int64)) (n int, err error) {
	rows, err := t.conns.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var id, number int64
	for ; rows.Next(); n++ {
		if err := rows.Scan(&id, &number); err != nil {
			return n, err
		}
		visit(catalog.ID(id), number)
	}
	return n, rows.Err()
}
