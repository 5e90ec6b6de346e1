package external

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
)

var (
	leaseTableName  = regexp.MustCompile(`^` + tableNamespace + `(` + tagPattern + `)_claim$`)
	legacyTableName = regexp.MustCompile(`^` + tableNamespace + `(` + legacyTagPattern + `)$`)
)

// legacyTableAge is the age past which a table with no lease is not that of a
// run which is between variants, or cut off by a fault.
const legacyTableAge = 24 * time.Hour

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
		var abandoned bool
		if match := leaseTableName.FindStringSubmatch(name); match != nil && table.columns == "id,holder,renewed" {
			tag = Tag(match[1])
			abandoned, err = d.leaseAbandoned(ctx, tag, table.age)
		} else if match := legacyTableName.FindStringSubmatch(name); match != nil {
			tag = Tag(match[1])
			ours := table.columns == "id,version" && tables[tag.outboxTable()].columns == "ticket,id"
			abandoned = ours && d.legacyAbandoned(ctx, slices.Contains(dead, tag), table.age)
		}
		if err != nil {
			return removed, fmt.Errorf("reading table %s in your database: %w", name, err)
		}
		if !abandoned {
			continue
		}
		if err := d.dropTables(ctx, tag); err != nil {
			return removed, err
		}
		removed = append(removed, tag)
	}
	return removed, nil
}

func (d *Database) leaseAbandoned(ctx context.Context, tag Tag, tableAge time.Duration) (bool, error) {
	query := "SELECT holder, TIMESTAMPDIFF(MICROSECOND, renewed, UTC_TIMESTAMP(6)) FROM " + tag.leaseTable()
	dead, err := isAbandoned(ctx, func() (l lease, err error) {
		var microseconds int64
		err = d.admin.QueryRowContext(ctx, query).Scan(&l.holder, &microseconds)
		l.age = time.Duration(microseconds) * time.Microsecond
		return l, err
	})
	switch {
	case errors.Is(err, sql.ErrNoRows): // its holder is about to write it, or was killed first
		return tableAge > remoteHolderAge, nil
	case endpoint.IsMySQLError(err, errNoSuchTable): // its holder has just finished
		return false, nil
	}
	return dead, err
}

// legacyAbandoned judges the tables of a version that stored no lease. Such a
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
