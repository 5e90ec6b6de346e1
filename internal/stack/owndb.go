package stack

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/record"
)

func parseMySQLURL(address string) (*mysql.Config, error) {
	u, err := parseURL(address, "mysql://user:password@host:3306/database", "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	addr := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	query := u.Query()
	if query.Has("password") { // the driver would send it as a variable, and quote it
		return nil, badChoice("the database URL takes its password before the host: mysql://user:password@host")
	}
	config, err := mysql.ParseDSN("tcp(" + addr + ")/?" + query.Encode())
	if err != nil {
		return nil, badChoice("the database URL: %w", err)
	}
	config.User, config.DBName, config.Logger = u.User.Username(), strings.Trim(u.Path, "/"), &mysql.NopLogger{}
	config.Passwd, _ = u.User.Password()
	return config, nil
}

// parseDatabaseURL also asks for the database that our table is to go in.
func parseDatabaseURL(address string) (*mysql.Config, error) {
	config, err := parseMySQLURL(address)
	if err == nil && config.DBName == "" {
		return nil, badChoice("the database URL names no database; end it with one, as in mysql://user:password@host:3306/drills")
	}
	return config, err
}

// verifyAs, before a host, names TLS settings that check the certificate
// against that host and not against the proxy's address.
const verifyAs = "cachedrill-verify-"

// PrepareDSN must be called on an Access's DSN before another process opens
// it, since the driver keeps TLS settings outside the DSN.
func PrepareDSN(dsn string) error {
	query, _ := url.ParseQuery(dsn[strings.LastIndexByte(dsn, '?')+1:]) // whatever parses will do
	host, ok := strings.CutPrefix(query.Get("tls"), verifyAs)
	if !ok {
		return nil
	}
	return mysql.RegisterTLSConfig(verifyAs+host, &tls.Config{ServerName: host})
}

func openMySQL(config *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// serverVersion uses SHOW, which the server does not count as a SELECT.
func serverVersion(ctx context.Context, db *sql.DB) (string, error) {
	var name, version string
	err := db.QueryRowContext(ctx, "SHOW GLOBAL VARIABLES LIKE 'version'").Scan(&name, &version)
	number, _, _ := strings.Cut(version, "-")
	if strings.Contains(version, "MariaDB") {
		return "MariaDB " + number, err
	}
	return "MySQL " + number, err
}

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
