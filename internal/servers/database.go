package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/chaos"
	mysqlwire "github.com/cachedrill/cachedrill/chaos/mysql"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/servers/embedded"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

const databaseName = "cachedrill"

// A Database is the database of every run of a command.
type Database struct {
	Driver string // mysql or sqlite
	// DirectDSN bypasses the proxy, for loading data. It may hold a password.
	DirectDSN string

	mode     string
	version  string
	config   *mysql.Config      // nil for SQLite
	server   *machine.Server    // nil unless we started a real one
	external *external.Database // nil unless it is a user's own
	cleanup  lifecycle.Cleanup
}

// StartDB starts an empty database, or connects to a user's own, given as a URL.
func StartDB(ctx context.Context, choice string, s spec.Database) (*Database, error) {
	mode, err := ChooseDB(ctx, choice, s)
	if err != nil {
		return nil, err
	}
	d := &Database{Driver: "mysql", mode: mode}
	switch mode {
	case spec.URL:
		err = d.connectExternal(ctx, choice)
	case spec.Embedded:
		err = d.startEmbedded(ctx)
	default:
		err = d.startMySQL(ctx, s)
	}
	if err != nil {
		return nil, endpoint.HidePasswords(errors.Join(err, d.Close()), choice)
	}
	if d.config != nil {
		d.DirectDSN = d.config.FormatDSN()
	}
	return d, nil
}

func (d *Database) startEmbedded(ctx context.Context) error {
	dir, err := local.NewTempDir()
	if err != nil {
		return err
	}
	d.cleanup.Add(dir.Close)
	d.Driver = embedded.SQLiteDriver
	d.DirectDSN, d.version, err = embedded.CreateSQLite(ctx, filepath.Join(dir.Path, databaseName+".db"))
	return err
}

func (d *Database) connectExternal(ctx context.Context, url string) error {
	server, err := external.DialDB(ctx, url)
	if err != nil {
		return err
	}
	d.cleanup.Add(server.Close)
	d.external, d.config, d.version = server, server.Config(), server.Version()
	return nil
}

// tuning makes loading fast. A commit still survives the kill of the process,
// or db_kill would turn acknowledged writes into wrong answers.
func tuning(port int) []string {
	return []string{
		fmt.Sprint("--port=", port), "--max-connections=5000", "--back-log=4096",
		"--max-connect-errors=4294967295", "--max-allowed-packet=256M", "--performance-schema=OFF", "--skip-log-bin",
		"--innodb-buffer-pool-size=512M", "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=OFF",
		"--loose-innodb-flush-method=nosync", "--innodb-use-native-aio=0", "--loose-mysqlx=OFF",
	}
}

// startMySQL starts a real server, on this machine or in a container.
func (d *Database) startMySQL(ctx context.Context, s spec.Database) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	login := mysql.NewConfig()
	login.User, login.Net, login.Addr, login.Logger = "root", "tcp", loopback(ports[0]), &mysql.NopLogger{}
	if d.mode == spec.Docker {
		login.Passwd = rand.Text()
	}
	// The official images of both MariaDB and MySQL read these.
	env := map[string]string{"MYSQL_ROOT_PASSWORD": login.Passwd, "MYSQL_INITDB_SKIP_TZINFO": "1"}
	host, err := openMachine(ctx, d.mode, s.DockerImage(), ports, env)
	if err != nil {
		return err
	}
	d.cleanup.Add(host.Close)
	// The images let root in from any address, so names need not be resolved.
	argv := append([]string{"docker-entrypoint.sh", "--skip-name-resolve"}, tuning(ports[0])...)
	d.server = &machine.Server{Name: "database", Machine: host, Argv: argv, StartTimeout: lifecycle.StartTimeout}
	d.cleanup.AddWithTimeout(lifecycle.CloseTimeout, d.server.Shutdown)
	if err := host.Prepare(ctx, d.server.Name, nil); err != nil {
		return err
	}
	if here, ok := host.(local.Machine); ok {
		d.server.StartTimeout = localStartTimeout
		d.server.Argv, err = local.InstallDatabase(ctx, filepath.Join(here.Path, d.server.Name), tuning(ports[0]))
		if err != nil {
			return err
		}
	}

	db, err := endpoint.OpenMySQL(login)
	if err != nil {
		return err
	}
	d.cleanup.Add(db.Close)
	db.SetMaxIdleConns(0)
	d.server.Ping = func(ctx context.Context) error { return pingDatabase(ctx, db) }
	if err := d.server.Start(ctx); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "CREATE DATABASE "+databaseName); err != nil {
		return fmt.Errorf("creating the database: %w", err)
	}
	d.config = login.Clone()
	d.config.DBName = databaseName
	d.version, err = endpoint.MySQLVersion(ctx, db)
	return err
}

// pingDatabase gives up on a server that is up and turns us away.
func pingDatabase(ctx context.Context, db *sql.DB) error {
	const accessDenied, hostNotAllowed = 1045, 1130
	err := db.PingContext(ctx)
	if endpoint.IsMySQLError(err, accessDenied, hostNotAllowed) {
		return lifecycle.Permanent(err)
	}
	return err
}

// Mode returns Local, Docker, Embedded or URL.
func (d *Database) Mode() string { return d.mode }

// Version returns the server's name and version, such as "MariaDB 10.11.19".
func (d *Database) Version() string { return d.version }

// Err reports a server that died without a fault asking for it, or a user's own
// that the run must leave. It does not wait for the server.
func (d *Database) Err() error {
	switch {
	case d.server != nil:
		return d.server.Err()
	case d.external != nil:
		return d.external.Err()
	}
	return nil
}

// External returns the direct connection to a user's own database, or nil if we started it.
func (d *Database) External() *external.Database { return d.external }

// Close stops the server, if we started it, and removes its data.
func (d *Database) Close() error { return d.cleanup.Run() }

// An Access is one run's way to the database.
type Access struct {
	// DSN leads through a fresh proxy, except for SQLite. It may hold a password.
	DSN string
	// ServerName is what the server's certificate must name, since the proxy's
	// address is not on it. It is empty without TLS.
	ServerName string
	// CPU is nil unless we started a real server.
	CPU *DatabaseCPU

	node *chaos.Node
}

// Open returns a new Access.
func (d *Database) Open() (*Access, error) {
	if d.config == nil {
		return &Access{DSN: d.DirectDSN}, nil
	}
	route := proxy.Config{Name: "database", Upstream: d.config.Addr, Handshake: mysqlwire.Login{}}
	if d.external != nil {
		route.Gate = d.external.NewGate()
	}
	front, err := proxy.Start(route)
	if err != nil {
		return nil, err
	}
	config := d.config.Clone()
	config.Addr = front.Addr()
	a := &Access{DSN: config.FormatDSN(), node: &chaos.Node{Name: "database", Proxy: front}}
	if d.server != nil {
		a.CPU = &DatabaseCPU{server: d.server}
		a.node.Process, a.node.CPU = a.CPU, a.CPU
	}
	if d.config.TLS != nil {
		a.ServerName = d.config.TLS.ServerName
	}
	return a, nil
}

// Close stops the proxy, and lifts any limit on the server.
func (a *Access) Close() error {
	if a.node == nil {
		return nil
	}
	err := a.node.Proxy.Close()
	if a.CPU != nil {
		err = errors.Join(err, a.CPU.Close())
	}
	return err
}
