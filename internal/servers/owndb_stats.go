package servers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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

	mu       sync.Mutex
	previous snapshot
	totals   map[record.Metric]int64
	breaks   int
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
		d.wait = ownStatsWait + 2*time.Since(began)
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
	return Stats{Counts: maps.Clone(d.totals), Breaks: breaksOfAll(d.totals, d.breaks)}
}

// statusCounters says which status variables add up to each metric.
var statusCounters = map[record.Metric][]string{
	record.DBQueries: {"Com_select"},
	record.DBWrites: {
		"Com_insert", "Com_insert_select", "Com_update", "Com_update_multi",
		"Com_delete", "Com_delete_multi", "Com_replace", "Com_replace_select",
	},
}

// statusReadings counts our own readings, among others. It must rise from each
// to the next, so it shows a reset that busier counters have already outgrown.
const statusReadings = "Com_show_status"

func (d *OwnDB) read(ctx context.Context) error {
	// One connection, so that both answers come from the same server.
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	now := snapshot{uptime: -1, asked: time.Now(), values: map[string]float64{}}
	names := slices.Concat(statusCounters[record.DBQueries], statusCounters[record.DBWrites])
	status, err := showGlobal(ctx, conn, "STATUS", append(names, statusReadings, "Uptime")...)
	if err != nil {
		return err
	}
	now.answered = time.Now()
	identity, err := showGlobal(ctx, conn, "VARIABLES", "hostname", "port", "server_id", "server_uuid")
	if err != nil {
		return err
	}
	now.id = fmt.Sprint(identity) // in the order of its keys
	for name, text := range status {
		value, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil:
			return fmt.Errorf("the status variable %s is not a number", name)
		case name == "Uptime":
			now.uptime = time.Duration(value) * time.Second
		default:
			now.values[name] = value
		}
	}
	d.add(now)
	return nil
}

// showGlobal reads status or system variables. It uses SHOW, which the server
// does not count as a SELECT.
func showGlobal(ctx context.Context, conn *sql.Conn, kind string, names ...string) (map[string]string, error) {
	query := fmt.Sprintf("SHOW GLOBAL %s WHERE Variable_name IN ('%s')", kind, strings.Join(names, "', '"))
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := map[string]string{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, rows.Err()
}

// add takes the server's next snapshot.
func (d *OwnDB) add(now snapshot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	how := fromZero
	if d.previous.values != nil {
		how = statusContinuity(d.previous, now)
		if how != continued {
			d.breaks++
		}
	}
	for metric, names := range statusCounters {
		for _, name := range names {
			if _, ok := now.values[name]; ok {
				d.totals[metric] += int64(now.growth(name, d.previous, how))
			}
		}
	}
	d.previous = now
}

func statusContinuity(before, now snapshot) continuity {
	how := now.follows(before)
	readings := before.values[statusReadings]
	switch {
	case how != continued:
		return how
	case readings > 0 && now.values[statusReadings] <= readings: // FLUSH STATUS
		return fromZero
	case now.fellSince(before):
		return unrelated
	}
	return continued
}

// Close closes the connection.
func (d *OwnDB) Close() error { return d.db.Close() }
