package servers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Statements here hold only table names that are built from a checked tag.

func (t Tag) claimTable() string  { return t.Table() + "_claim" }
func (t Tag) outboxTable() string { return t.Table() + "_outbox" }

var (
	claimTableName  = regexp.MustCompile(`^` + tableNamespace + `(` + tagPattern + `)_claim$`)
	legacyTableName = regexp.MustCompile(`^` + tableNamespace + `(` + legacyTagPattern + `)$`)
)

// legacyTableAge is the age past which a table with no claim is not that of a
// run which is between variants, or cut off by a fault.
const legacyTableAge = 24 * time.Hour

// Claim marks the tag's tables on a user's own database as those of a running
// command. Close drops them, and then the claim. Until then, Err also reports a
// server that is about to run out of connections.
func (d *Database) Claim(ctx context.Context, tag Tag) error {
	if d.claim != nil {
		d.claim.err.Store(nil) // what stopped the last run may have passed
		return nil
	}
	_, err := d.admin.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+tag.claimTable()+
		" (id INT PRIMARY KEY, holder VARCHAR(400) NOT NULL, renewed DATETIME(6) NOT NULL)")
	if err != nil {
		return fmt.Errorf("creating table %s in your database: %w", tag.claimTable(), err)
	}
	d.claim = startHeartbeat(func(ctx context.Context) error { return d.renewClaim(ctx, tag) })
	d.cleanup.add(func() error {
		d.claim.stop()
		ctx, cancel := context.WithTimeout(context.Background(), 3*closeLimit)
		defer cancel()
		return d.dropTables(ctx, tag)
	})
	_, err = d.admin.ExecContext(ctx, "INSERT INTO "+tag.claimTable()+" VALUES (1, ?, UTC_TIMESTAMP(6))", thisHolder())
	if err != nil {
		return fmt.Errorf("writing to table %s in your database: %w", tag.claimTable(), err)
	}
	return nil
}

func (d *Database) renewClaim(ctx context.Context, tag Tag) error {
	_, err := d.admin.ExecContext(ctx, "UPDATE "+tag.claimTable()+" SET renewed = UTC_TIMESTAMP(6)")
	if isMissingTable(err) {
		return permanentError{errors.New("this run's tables were removed from your database")}
	}
	if err != nil {
		return err
	}
	limits, err := d.connectionLimits(ctx)
	if err != nil {
		return err
	}
	if err := checkHeadroom(limits, 0); err != nil {
		return permanentError{err}
	}
	return nil
}

func isMissingTable(err error) bool {
	const noSuchTable = 1146
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && refusal.Number == noSuchTable
}

// dropTables drops the claim last, so that a later run can finish the job.
func (d *Database) dropTables(ctx context.Context, tag Tag) error {
	for _, table := range []string{tag.Table(), tag.outboxTable(), tag.claimTable()} {
		if _, err := d.admin.ExecContext(ctx, "DROP TABLE IF EXISTS "+table); err != nil {
			return fmt.Errorf("dropping table %s from your database: %w", table, err)
		}
	}
	return nil
}

// A foundTable is one in the user's database whose name starts as ours do.
type foundTable struct {
	columns string // their names, joined by commas
	age     time.Duration
}

func (d *Database) findTables(ctx context.Context) (map[string]foundTable, error) {
	rows, err := d.admin.QueryContext(ctx, `
		SELECT t.table_name, COALESCE(TIMESTAMPDIFF(SECOND, t.create_time, NOW()), 0), (
			SELECT COALESCE(GROUP_CONCAT(c.column_name ORDER BY c.ordinal_position), '')
			FROM information_schema.columns c WHERE c.table_schema = DATABASE() AND c.table_name = t.table_name)
		FROM information_schema.tables t
		WHERE t.table_schema = DATABASE() AND t.table_name LIKE '`+tableNamespace+`%'`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	tables := map[string]foundTable{}
	for rows.Next() {
		var name, columns string
		var seconds int64
		if err := rows.Scan(&name, &seconds, &columns); err != nil {
			return nil, err
		}
		tables[name] = foundTable{columns: columns, age: time.Duration(seconds) * time.Second}
	}
	return tables, rows.Err()
}

// RemoveLeftovers drops the tables of commands that were killed, and returns
// their tags. dead lists the tags that were found abandoned in Redis.
func (d *Database) RemoveLeftovers(ctx context.Context, dead []Tag) (removed []Tag, err error) {
	tables, err := d.findTables(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for what killed runs left in your database: %w", err)
	}
	for name, table := range tables {
		var tag Tag
		var left bool
		if match := claimTableName.FindStringSubmatch(name); match != nil && table.columns == "id,holder,renewed" {
			tag = Tag(match[1])
			left, err = d.claimAbandoned(ctx, tag, table.age)
		} else if match := legacyTableName.FindStringSubmatch(name); match != nil {
			tag = Tag(match[1])
			ours := table.columns == "id,version" && tables[tag.outboxTable()].columns == "ticket,id"
			left = ours && d.legacyAbandoned(ctx, slices.Contains(dead, tag), table.age)
		}
		if err != nil {
			return removed, fmt.Errorf("reading table %s in your database: %w", name, err)
		}
		if !left {
			continue
		}
		if err := d.dropTables(ctx, tag); err != nil {
			return removed, err
		}
		removed = append(removed, tag)
	}
	return removed, nil
}

func (d *Database) claimAbandoned(ctx context.Context, tag Tag, tableAge time.Duration) (bool, error) {
	query := "SELECT holder, TIMESTAMPDIFF(MICROSECOND, renewed, UTC_TIMESTAMP(6)) FROM " + tag.claimTable()
	dead, err := abandoned(ctx, func() (c claim, err error) {
		var microseconds int64
		err = d.admin.QueryRowContext(ctx, query).Scan(&c.holder, &microseconds)
		c.silence = time.Duration(microseconds) * time.Microsecond
		return c, err
	})
	switch {
	case errors.Is(err, sql.ErrNoRows): // its holder is about to write it, or was killed first
		return tableAge > abandonedSilence, nil
	case isMissingTable(err): // its holder has just finished
		return false, nil
	}
	return dead, err
}

// legacyAbandoned judges the tables of a version that stored no claim. Such a
// run stays connected to its database, except between variants and in a fault.
// So nobody else may be connected, and those two cases must be ruled out: by
// Redis, which saw the run end, or by the table's age.
func (d *Database) legacyAbandoned(ctx context.Context, deadInRedis bool, age time.Duration) bool {
	var listed, others int
	err := d.admin.QueryRowContext(ctx, `
		SELECT COUNT(*), COALESCE(SUM(db = DATABASE() AND id <> CONNECTION_ID()), 0)
		FROM information_schema.processlist`).Scan(&listed, &others)
	if err != nil || others > 0 {
		return false
	}
	if deadInRedis {
		return true
	}
	// Without the PROCESS privilege, other accounts' connections are not listed.
	connected, err := d.threadsConnected(ctx)
	return err == nil && listed >= connected && age > legacyTableAge
}
