package stack

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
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
		return nil, errors.Join(err, d.Close())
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
	return own.Close()
}

// tuning makes loading fast. A commit still survives the kill of the process,
// or db_kill would turn acknowledged writes into wrong answers.
func tuning(port int) []string {
	return []string{
		fmt.Sprint("--port=", port), "--skip-name-resolve", "--max-connections=5000", "--back-log=4096",
		"--max-connect-errors=4294967295", "--max-allowed-packet=256M", "--performance-schema=OFF", "--skip-log-bin",
		"--innodb-buffer-pool-size=512M", "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0",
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
	host, err := openMachine(ctx, d.mode, s.image(), ports, env)
	if err != nil {
		return err
	}
	d.cleanup.add(host.Close)
	d.server = &server{name: "database", machine: host, argv: append([]string{"docker-entrypoint.sh"}, tuning(ports[0])...)}
	d.cleanup.add(d.server.Close)
	if err := host.prepare(ctx, d.server.name, nil); err != nil {
		return err
	}
	if local, ok := host.(localMachine); ok {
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
	d.server.ping = db.PingContext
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

// localDatabase makes dir ready, and returns the command that serves from it.
func localDatabase(ctx context.Context, dir string, port int) ([]string, error) {
	program := findDatabase()
	version, err := exec.CommandContext(ctx, program, "--no-defaults", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("running %s --version: %w", program, err)
	}
	// The socket's path is relative because a whole one may be too long.
	argv := append([]string{
		program, "--no-defaults", "--datadir=" + dir, "--tmpdir=" + dir, "--secure-file-priv=" + dir,
		"--socket=socket", "--pid-file=pid", "--bind-address=127.0.0.1",
	}, tuning(port)...)
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	// MySQL's only user is root@localhost, which 127.0.0.1 matches only by name.
	install, serve := "--initialize-insecure", "--skip-name-resolve=OFF"
	if strings.Contains(string(version), "MariaDB") {
		// It runs without its system tables, which take seconds to install. The
		// empty bootstrap writes out files that a kill would otherwise corrupt.
		install, serve = "--bootstrap", "--skip-grant-tables"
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
	return append(argv, serve), nil
}

// Mode returns Local, Docker, Embedded or URL.
func (d *Database) Mode() string { return d.mode }

// Version returns the server's name and version, such as "MariaDB 10.11.19".
func (d *Database) Version() string { return d.version }

// Err reports a server that died without a fault asking for it.
func (d *Database) Err() error {
	if d.server == nil {
		return nil
	}
	return d.server.err()
}

// Close stops the server, if we started it, and removes its data.
func (d *Database) Close() error { return d.cleanup.run() }

// An Access is one run's way to the database.
type Access struct {
	// DSN leads through a fresh proxy, except for SQLite. It may hold a password.
	DSN  string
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
	config := d.config.Clone()
	config.Addr = proxy.Addr()
	if config.TLSConfig == "true" {
		host, _, _ := net.SplitHostPort(d.config.Addr) // it has a port by now
		config.TLSConfig = verifyAs + host
	}
	a := &Access{DSN: config.FormatDSN(), node: &chaos.Node{Name: "database", Proxy: proxy}}
	if d.server != nil {
		a.node.Process = d.server
	}
	return a, PrepareDSN(a.DSN)
}

// Close stops the proxy.
func (a *Access) Close() error {
	if a.node == nil {
		return nil
	}
	return a.node.Proxy.Close()
}
