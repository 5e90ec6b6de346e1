package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "modernc.org/sqlite" // the embedded database

	"github.com/cachedrill/cachedrill/chaos"
)

const databaseName = "cachedrill"

// A Database is the database of every run of a command.
type Database struct {
	Driver string // mysql or sqlite
	// DirectDSN bypasses the proxy, for loading data. It may hold a password.
	DirectDSN string

	mode    string
	version string
	config  *mysql.Config // nil for SQLite
	server  *server       // nil unless we started a real one
	admin   *sql.DB       // one direct connection; nil unless it is a user's own
	claim   *heartbeat    // nil unless it is a user's own, and holds our tables
	cleanup cleanup
}

// StartDB starts an empty database, or connects to a user's own, given as a URL.
func StartDB(ctx context.Context, choice string, s DBSettings) (*Database, error) {
	mode, err := ChooseDB(ctx, choice, s)
	if err != nil {
		return nil, err
	}
	d := &Database{Driver: "mysql", mode: mode}
	switch mode {
	case URL:
		err = d.connect(ctx, choice)
	case Embedded:
		err = d.embed(ctx)
	default:
		err = d.start(ctx, s)
	}
	if err != nil {
		return nil, hidePasswords(errors.Join(err, d.Close()), choice)
	}
	if d.config != nil {
		d.DirectDSN = d.config.FormatDSN()
	}
	return d, nil
}

func (d *Database) embed(ctx context.Context) error {
	dir, err := NewTempDir()
	if err != nil {
		return err
	}
	d.cleanup.add(dir.Close)
	file := url.URL{
		Scheme: "file", Path: filepath.Join(dir.Path, databaseName+".db"),
		RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate",
	}
	d.Driver, d.DirectDSN = "sqlite", file.String()
	db, err := sql.Open(d.Driver, d.DirectDSN)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRowContext(ctx, "SELECT 'SQLite ' || sqlite_version()").Scan(&d.version)
}

func (d *Database) connect(ctx context.Context, address string) error {
	own, err := DialDB(ctx, address)
	if err != nil {
		return err
	}
	d.config, d.version = own.config, own.version
	if err := own.Close(); err != nil {
		return err
	}
	d.admin, err = openMySQL(d.config)
	if err != nil {
		return err
	}
	d.admin.SetMaxOpenConns(1)
	d.cleanup.add(d.admin.Close)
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

func (d *Database) start(ctx context.Context, s DBSettings) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	login := mysql.NewConfig()
	login.User, login.Net, login.Addr, login.Logger = "root", "tcp", loopback(ports[0]), &mysql.NopLogger{}
	if d.mode == Docker {
		login.Passwd = rand.Text()
	}
	// The official images of both MariaDB and MySQL read these.
	env := map[string]string{"MYSQL_ROOT_PASSWORD": login.Passwd, "MYSQL_INITDB_SKIP_TZINFO": "1"}
	host, err := openMachine(ctx, d.mode, s.DockerImage(), ports, env)
	if err != nil {
		return err
	}
	d.cleanup.add(host.Close)
	// The images let root in from any address, so names need not be resolved.
	argv := append([]string{"docker-entrypoint.sh", "--skip-name-resolve"}, tuning(ports[0])...)
	d.server = &server{name: "database", machine: host, argv: argv, limit: startLimit}
	d.cleanup.add(d.server.Close)
	if err := host.prepare(ctx, d.server.name, nil); err != nil {
		return err
	}
	if local, ok := host.(localMachine); ok {
		d.server.limit = localStartLimit
		if d.server.argv, err = localDatabase(ctx, filepath.Join(local.Path, d.server.name), ports[0]); err != nil {
			return err
		}
	}

	db, err := openMySQL(login)
	if err != nil {
		return err
	}
	d.cleanup.add(db.Close)
	db.SetMaxIdleConns(0)
	d.server.ping = func(ctx context.Context) error { return pingDatabase(ctx, db) }
	if err := d.server.Start(ctx); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "CREATE DATABASE "+databaseName); err != nil {
		return fmt.Errorf("creating the database: %w", err)
	}
	d.config = login.Clone()
	d.config.DBName = databaseName
	d.version, err = serverVersion(ctx, db)
	return err
}

// pingDatabase gives up on a server that is up and turns us away.
func pingDatabase(ctx context.Context, db *sql.DB) error {
	const accessDenied, hostNotAllowed = 1045, 1130
	err := db.PingContext(ctx)
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if ok && (refusal.Number == accessDenied || refusal.Number == hostNotAllowed) {
		return permanentError{err}
	}
	return err
}

// localDatabase makes dir ready, and returns the command that serves from it.
func localDatabase(ctx context.Context, dir string, port int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	// MySQL installs itself only in an empty folder, so its temporary files go beside it.
	scratch := filepath.Dir(dir)
	program := findDatabase()
	version, err := exec.CommandContext(ctx, program, "--no-defaults", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("running %s --version: %w", program, err)
	}
	// The socket's path is relative because a whole one may be too long.
	argv := append([]string{
		program, "--no-defaults", "--datadir=" + dir, "--tmpdir=" + scratch, "--secure-file-priv=" + dir,
		"--socket=socket", "--pid-file=pid", "--bind-address=127.0.0.1",
	}, tuning(port)...)
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	// MySQL's only user is root@localhost, which 127.0.0.1 matches only by name.
	// So it must not see --skip-name-resolve at all: even with =OFF, that flag
	// turns resolving off.
	install, serve := "--initialize-insecure", []string(nil)
	if strings.Contains(string(version), "MariaDB") {
		// It runs without its system tables, which take seconds to install. The
		// empty bootstrap writes out files that a kill would otherwise corrupt.
		install, serve = "--bootstrap", []string{"--skip-grant-tables", "--skip-name-resolve"}
	}
	installer, err := Spawn(append(argv, install), nil, dir)
	if err != nil {
		return nil, err
	}
	defer installer.Kill()
	defer context.AfterFunc(ctx, installer.Kill)()
	if err := installer.Err(); err != nil {
		return nil, fmt.Errorf("initializing the database: %w; its last output:\n%s", err, installer.Output())
	}
	return append(argv, serve...), nil
}

// Mode returns Local, Docker, Embedded or URL.
func (d *Database) Mode() string { return d.mode }

// Version returns the server's name and version, such as "MariaDB 10.11.19".
func (d *Database) Version() string { return d.version }

// Err reports a server that died without a fault asking for it, or a user's own
// that the run must leave. It does not wait for the server.
func (d *Database) Err() error {
	if d.server == nil {
		return d.claim.Err()
	}
	return d.server.err()
}

// Close stops the server, if we started it, and removes its data.
func (d *Database) Close() error { return d.cleanup.run() }

// An Access is one run's way to the database.
type Access struct {
	// DSN leads through a fresh proxy, except for SQLite. It may hold a password.
	DSN string
	// ServerName is what the server's certificate must name, since the proxy's
	// address is not on it. It is empty without TLS.
	ServerName string

	node *chaos.Node
}

// Open returns a new Access.
func (d *Database) Open() (*Access, error) {
	if d.config == nil {
		return &Access{DSN: d.DirectDSN}, nil
	}
	proxy, err := chaos.NewProxy("database", "", d.config.Addr)
	if err != nil {
		return nil, err
	}
	if d.claim != nil {
		gate := &connectionGate{read: d.connectionLimits, stop: d.claim.fail}
		proxy.SetGate(gate.admit)
	}
	config := d.config.Clone()
	config.Addr = proxy.Addr()
	a := &Access{DSN: config.FormatDSN(), node: &chaos.Node{Name: "database", Proxy: proxy}}
	if d.server != nil {
		a.node.Process = d.server
	}
	if d.config.TLS != nil {
		a.ServerName = d.config.TLS.ServerName
	}
	return a, nil
}

// Close stops the proxy.
func (a *Access) Close() error {
	if a.node == nil {
		return nil
	}
	return a.node.Proxy.Close()
}
