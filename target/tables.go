package target

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
)

// Statements here hold only integers and a checked table name. They are sent
// as text because a statement with arguments costs MySQL three round trips.

const rowsAtOnce = 20_000

// LoadDatabase makes the service's tables anew, with every product at version 1.
func LoadDatabase(ctx context.Context, b Backends, d Data) error {
	return b.withTables("load", func(t *tables) error {
		err := errors.Join(t.drop(ctx), t.run(ctx,
			"CREATE TABLE "+t.products+" (id "+t.keyType()+" PRIMARY KEY, version BIGINT NOT NULL)",
			"CREATE TABLE "+t.outbox+" (ticket "+t.keyType()+" PRIMARY KEY, id BIGINT NOT NULL)",
			"INSERT INTO "+t.products+" VALUES (1, 1)"))
		// The server copies the rows it has, which is far quicker than sending them.
		for have := int64(1); err == nil && have < int64(d.Products); {
			more := min(have, int64(d.Products)-have, 10*rowsAtOnce)
			err = t.run(ctx, fmt.Sprintf("INSERT INTO %[1]s SELECT id + %d, 1 FROM %[1]s WHERE id <= %[3]d", t.products, have, more))
			have += more
		}
		return err
	})
}

// ResetDatabase undoes every write since LoadDatabase.
func ResetDatabase(ctx context.Context, b Backends, d Data) error {
	return b.withTables("reset", func(t *tables) error {
		return t.run(ctx,
			fmt.Sprintf("DELETE FROM %s WHERE id > %d", t.products, int64(d.Products)),
			"UPDATE "+t.products+" SET version = 1 WHERE version > 1",
			"DELETE FROM "+t.outbox)
	})
}

func (b Backends) withTables(verb string, use func(*tables) error) error {
	t, err := b.openTables(1)
	if err != nil {
		return err
	}
	defer t.Close()
	if err := use(t); err != nil {
		return fmt.Errorf("%s table %s: %w", verb, t.products, err)
	}
	return nil
}

func (t *tables) keyType() string {
	if t.driver == sqliteDriver {
		return "INTEGER" // only this spelling makes the key the row's own
	}
	return "BIGINT"
}

func (t *tables) drop(ctx context.Context) error {
	return t.run(ctx, "DROP TABLE IF EXISTS "+t.products, "DROP TABLE IF EXISTS "+t.outbox)
}

func (t *tables) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (t *tables) version(ctx context.Context, id ID) (version int64, err error) {
	err = t.QueryRowContext(ctx, "SELECT version FROM "+t.products+" WHERE id = "+strconv.FormatInt(int64(id), 10)).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, ErrNotFound
	}
	return version, err
}

// upsert adds one to a product's version, or inserts it, in one statement.
func (t *tables) upsert(ctx context.Context, id ID) (version int64, err error) {
	if t.driver == sqliteDriver {
		const statement = "INSERT INTO %s VALUES (%d, 1) ON CONFLICT (id) DO UPDATE SET version = version + 1 RETURNING version"
		err = t.QueryRowContext(ctx, fmt.Sprintf(statement, t.products, id)).Scan(&version)
		return version, err
	}
	const statement = "INSERT INTO %s VALUES (%d, LAST_INSERT_ID(1)) ON DUPLICATE KEY UPDATE version = LAST_INSERT_ID(version + 1)"
	result, err := t.ExecContext(ctx, fmt.Sprintf(statement, t.products, id))
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// scan visits the products from first to last, a page at a time so that other
// queries get their turn.
func (t *tables) scan(ctx context.Context, first, last ID, visit func(id ID, version int64)) error {
	for {
		const query = "SELECT id, version FROM %s WHERE id BETWEEN %d AND %d ORDER BY id LIMIT %d"
		n, err := t.pairs(ctx, fmt.Sprintf(query, t.products, first, last, rowsAtOnce), func(id, version int64) {
			visit(ID(id), version)
			first = ID(id) + 1
		})
		if err != nil {
			return fmt.Errorf("read table %s: %w", t.products, err)
		}
		if n < rowsAtOnce {
			return nil
		}
	}
}

// pairs runs a query for two integer columns and returns how many rows it gave.
func (t *tables) pairs(ctx context.Context, query string, visit func(a, b int64)) (n int, err error) {
	rows, err := t.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var a, b int64
	for ; rows.Next(); n++ {
		if err := rows.Scan(&a, &b); err != nil {
			return n, err
		}
		visit(a, b)
	}
	return n, rows.Err()
}
