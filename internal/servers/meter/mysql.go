package meter

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A MySQL follows the status counters of a MySQL or MariaDB that the user runs.
type MySQL struct {
	databaseTotals
	db       *sql.DB
	previous snapshot // guarded by mu
}

// StartMySQL takes a first reading, however slow.
func StartMySQL(ctx context.Context, db *sql.DB) (*MySQL, error) {
	m := &MySQL{db: db}
	m.totals = map[record.Metric]int64{}
	began := time.Now()
	err := m.read(ctx)
	m.wait = externalWait + 2*time.Since(began)
	return m, err
}

// Stats gives db_queries and db_writes, from the status counters of the whole
// server: its SELECTs, and its INSERTs, UPDATEs, DELETEs and REPLACEs.
func (m *MySQL) Stats(ctx context.Context) Stats {
	return m.poll(ctx, m.read)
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

func (m *MySQL) read(ctx context.Context) error {
	// One connection, so that both answers come from the same server.
	conn, err := m.db.Conn(ctx)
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
	m.add(now)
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
func (m *MySQL) add(now snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	how := fromZero
	if m.previous.values != nil {
		how = statusContinuity(m.previous, now)
		if how != continued {
			m.breaks++
		}
	}
	for metric, names := range statusCounters {
		for _, name := range names {
			if _, ok := now.values[name]; ok {
				m.totals[metric] += int64(now.growth(name, m.previous, how))
			}
		}
	}
	m.previous = now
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
