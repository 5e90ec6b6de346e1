package external

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
)

// A Database is one direct connection to a MySQL or MariaDB that the user runs,
// or to a PostgreSQL, of which only Version, Stats and Close may be used.
type Database struct {
	config  *mysql.Config
	admin   *sql.DB
	version string
	meter   databaseMeter
	lease   *heartbeat // nil until we may have tables there
	cleanup lifecycle.Cleanup

	keepTables bool // see KeepTables
}

type databaseMeter interface {
	Stats(ctx context.Context) meter.Stats
}

// DialDB connects to the server at a mysql:// or postgres:// URL.
func DialDB(ctx context.Context, address string) (*Database, error) {
	if endpoint.IsPostgres(address) {
		return dialPostgres(ctx, address)
	}
	config, err := endpoint.ParseMySQL(address)
	if err != nil {
		return nil, err
	}
	admin, err := endpoint.OpenMySQL(config)
	if err != nil {
		return nil, err
	}
	admin.SetMaxOpenConns(1)
	d := &Database{config: config, admin: admin}
	d.cleanup.Add(admin.Close)

	ctx, cancel := context.WithTimeout(ctx, 2*lifecycle.DialTimeout)
	defer cancel()
	d.version, err = endpoint.MySQLVersion(ctx, admin)
	if err == nil {
		d.meter, err = meter.StartMySQL(ctx, admin)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reaching the database at %s: %w", config.Addr, err), d.Close())
	}
	return d, nil
}

// Config returns the server's address and our login.
func (d *Database) Config() *mysql.Config { return d.config }

// Version returns the server's name and version.
func (d *Database) Version() string { return d.version }

// Stats gives the queries and writes of all the server's clients.
func (d *Database) Stats(ctx context.Context) meter.Stats { return d.meter.Stats(ctx) }

// Err reports that our lease was lost, or that the server is about to run out of
// connections. It does not wait for the server.
func (d *Database) Err() error { return d.lease.Err() }

// Close drops our tables, if there are any, and closes the connection.
func (d *Database) Close() error { return d.cleanup.Run() }
