package stack

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/record"
)

// An OwnDB is a direct connection to a MySQL or MariaDB that the user runs.
type OwnDB struct {
	poller
	config  *mysql.Config
	db      *sql.DB
	version string
	wait    time.Duration

	mu           sync.Mutex
	last, totals map[record.Metric]int64
	uptime       int64
}

// DialDB connects to the server at a mysql:// URL.
func DialDB(ctx context.Context, address string) (*OwnDB, error) {
	config, err := parseMySQLURL(address)
	if err != nil {
		return nil, err
	}
	d := &OwnDB{config: config, totals: map[record.Metric]int64{}}
	if d.db, err = openMySQL(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	if d.version, err = serverVersion(ctx, d.db); err == nil {
		began := time.Now()
		err = d.read(ctx)
		d.wait = statsWait + 2*time.Since(began)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reaching the database at %s: %w", config.Addr, err), d.Close())
	}
	return d, nil
}

// Version returns the server's name and version.
func (d *OwnDB) Version() string { return d.version }

// Stats gives db_queries and db_writes, from the status counters of the whole
// server: its SELECTs, and its INSERTs, UPDATEs, DELETEs and REPLACEs.
func (d *OwnDB) Stats(ctx context.Context) Stats {
	if !d.try(ctx, d.wait, d.read) {
		return Stats{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return Stats{Counts: maps.Clone(d.totals)}
}

func (d *OwnDB) read(ctx context.Context) error {
	rows, err := d.db.QueryContext(ctx,
		"SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Com_select', 'Com_insert', 'Com_update', 'Com_delete', 'Com_replace')")
	if err != nil {
		return err
	}
	defer rows.Close()
	now, uptime := map[record.Metric]int64{}, int64(0)
	for rows.Next() {
		var (
			name  string
			value int64
		)
		if err := rows.Scan(&name, &value); err != nil {
			return err
		}
		switch name {
		case "Uptime":
			uptime = value
		case "Com_select":
			now[record.DBQueries] = value
		default:
			now[record.DBWrites] += value
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for metric, n := range now {
		if uptime >= d.uptime && n >= d.last[metric] { // or else it restarted
			n -= d.last[metric]
		}
		d.totals[metric] += n
	}
	d.last, d.uptime = now, uptime
	return nil
}

// Close closes the connection.
func (d *OwnDB) Close() error { return d.db.Close() }
