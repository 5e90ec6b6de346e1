package meter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/record"
)

// A Postgres follows pg_stat_statements on a PostgreSQL that the user runs.
//
// Nothing else there counts statements: pg_stat_database counts transactions and rows, and reports
// them up to seconds late. pg_stat_statements counts a statement as it ends, in an entry for its
// normalised text. Entries come and go, so each is compared with its own last reading.
type Postgres struct {
	databaseTotals
	config  *pgconn.Config
	version string

	// reading is held during a reading, and guards the connection and what was read last.
	reading  sync.Mutex
	conn     *pgconn.PgConn
	closed   bool
	previous statementStats
}

// statementStats is one reading of pg_stat_statements.
type statementStats struct {
	server  string // tells servers apart, and one server's starts
	losses  string // changes when entries are evicted or reset
	entries map[string]statementEntry
}

type statementEntry struct {
	kind  record.StatementKind
	calls int64
}

// Our own queries read only pg_ tables, and so count as neither reads nor writes.
const (
	postgresStateQuery = `SELECT concat_ws(' ', inet_server_addr(), inet_server_port(), pg_postmaster_start_time()),
		concat_ws(' ', dealloc, stats_reset), pg_has_role('pg_read_all_stats', 'USAGE'),
		current_setting('pg_stat_statements.track') <> 'none' AND current_setting('compute_query_id') <> 'off'
		FROM pg_stat_statements_info`
	// The argument says whether to give the texts, which the server must read from a file.
	postgresEntriesQuery = `SELECT concat_ws(' ', userid, dbid, queryid), calls, query
		FROM pg_stat_statements(%t) WHERE toplevel`
)

var (
	errNoStatementStats = errors.New("PostgreSQL counts queries only with pg_stat_statements, on version 14 or later: " +
		"add it to shared_preload_libraries, restart, and run CREATE EXTENSION pg_stat_statements in the URL's " +
		"database; or leave this setting out and use proxies.database")
	errStatementsHidden = errors.New("this user may not see others' statements; run GRANT pg_read_all_stats TO it")
	errNotTracking      = errors.New("pg_stat_statements is counting nothing; " +
		"set pg_stat_statements.track = top and compute_query_id = auto")
)

// StartPostgres connects and takes a first reading, however slow.
func StartPostgres(ctx context.Context, config *pgconn.Config) (*Postgres, error) {
	p := &Postgres{config: config}
	p.totals = map[record.Metric]int64{record.DBQueries: 0, record.DBWrites: 0}
	began := time.Now()
	if err := p.read(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.wait = externalWait + 2*time.Since(began)
	number, _, _ := strings.Cut(p.conn.ParameterStatus("server_version"), " ")
	p.version = "PostgreSQL " + number
	return p, nil
}

// Version returns the server's name and version, such as "PostgreSQL 15.14".
func (p *Postgres) Version() string { return p.version }

// Stats gives db_queries and db_writes: the reads and writes that succeeded, in all the server's databases.
func (p *Postgres) Stats(ctx context.Context) Stats {
	return p.poll(ctx, p.read)
}

// Close waits for any reading, and closes the connection.
func (p *Postgres) Close() error {
	p.reading.Lock()
	defer p.reading.Unlock()
	p.closed = true
	if p.conn == nil {
		return nil
	}
	return p.conn.Close(context.Background())
}

func (p *Postgres) read(ctx context.Context) error {
	p.reading.Lock()
	defer p.reading.Unlock()
	if err := p.connect(ctx); err != nil {
		return err
	}
	now, complete, err := p.readStatements(ctx, false)
	if err == nil && !complete {
		now, complete, err = p.readStatements(ctx, true)
	}
	switch {
	case err != nil:
		return err
	case !complete:
		return errors.New("pg_stat_statements has lost the text of a statement; run SELECT pg_stat_statements_reset()")
	}
	p.add(now)
	return nil
}

func (p *Postgres) connect(ctx context.Context) (err error) {
	switch {
	case p.closed:
		return errors.New("the connection to PostgreSQL was closed")
	case p.conn == nil || p.conn.IsClosed():
		p.conn, err = pgconn.ConnectConfig(ctx, p.config)
	}
	return err
}

// readStatements reports whether it knows the kind of every entry, from its text or from the last reading.
func (p *Postgres) readStatements(ctx context.Context, withTexts bool) (now statementStats, complete bool, err error) {
	// The state comes second, so that it shows any loss that the entries have suffered.
	results, err := p.conn.Exec(ctx, fmt.Sprintf(postgresEntriesQuery, withTexts)+"; "+postgresStateQuery).ReadAll()
	if err != nil {
		return now, false, explainPostgres(err)
	}
	if len(results) != 2 || len(results[1].Rows) != 1 {
		return now, false, errNoStatementStats
	}
	state := results[1].Rows[0]
	seesAll, isTracking := string(state[2]) == "t", string(state[3]) == "t"
	switch {
	case !seesAll:
		return now, false, errStatementsHidden
	case !isTracking:
		return now, false, errNotTracking
	}

	now = statementStats{server: string(state[0]), losses: string(state[1]), entries: map[string]statementEntry{}}
	for _, row := range results[0].Rows {
		key, text := string(row[0]), row[2]
		entry, known := p.previous.entries[key]
		if !known && text == nil {
			return now, false, nil
		}
		if !known {
			entry.kind = kindOf(text)
		}
		entry.calls, err = strconv.ParseInt(string(row[1]), 10, 64)
		if err != nil {
			return now, false, errors.New("pg_stat_statements.calls is not a number")
		}
		now.entries[key] = entry
	}
	return now, true, nil
}

// explainPostgres turns the errors of a missing, old or unloaded extension into advice.
func explainPostgres(err error) error {
	const noTable, noColumn, noFunction, notLoaded = "42P01", "42703", "42883", "55000"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code {
		case noTable, noColumn, noFunction, notLoaded:
			return errNoStatementStats
		}
	}
	return err
}

// preparePrefix starts the text under which the runs of SQL's EXECUTE are counted.
var preparePrefix = regexp.MustCompile(`(?is)^\s*prepare\s.*?\bas\b`)

// kindOf classifies a statement as the database's proxy does.
func kindOf(text []byte) record.StatementKind {
	scanner := sqltext.NewScanner(sqltext.PostgreSQL)
	scanner.Write(preparePrefix.ReplaceAll(text, nil))
	statements, _ := scanner.Finish() // an entry is one statement
	return statements[0].Kind
}

// add takes the next reading. Where entries were lost, what the others have grown by is a lower bound.
func (p *Postgres) add(now statementStats) {
	before := p.previous
	p.previous = now
	if before.entries == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.server != before.server { // its entries may hold a past of their own
		p.breaks++
		return
	}
	lostSome := now.losses != before.losses
	for key, entry := range before.entries {
		lostSome = lostSome || now.entries[key].calls < entry.calls
	}
	if lostSome {
		p.breaks++
	}
	for key, entry := range now.entries {
		growth := max(entry.calls-before.entries[key].calls, 0)
		switch entry.kind {
		case record.ReadStatement:
			p.totals[record.DBQueries] += growth
		case record.WriteStatement:
			p.totals[record.DBWrites] += growth
		}
	}
}
