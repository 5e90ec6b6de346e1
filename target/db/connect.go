package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-sql-driver/mysql"
)

// A Location says where the tables are. Only those whose names start with Table are touched.
type Location struct {
	Driver     string // "mysql" or "sqlite"
	DSN        string
	ServerName string // on the server's certificate, if DSN leads to a proxy
	Table      string // "cachedrill_products" if empty
}

const sqliteDriver = "sqlite"

var tableName = regexp.MustCompile(`^[A-Za-z_]\w{0,56}$`)

func openTables(at Location, connections int) (*tables, error) {
	name := cmp.Or(at.Table, "cachedrill_products")
	if !tableName.MatchString(name) {
		return nil, fmt.Errorf("table name %q is not up to 57 letters, digits and underscores", name)
	}
	t := &tables{driver: at.Driver, products: name, outbox: name + "_outbox"}
	var err error
	switch at.Driver {
	case "mysql":
		t.conns, err = openMySQL(at.DSN, at.ServerName)
	case sqliteDriver:
		// SQLite has one writer, and refuses a second rather than queue it.
		connections = 1
		t.conns, err = sql.Open(sqliteDriver, at.DSN)
	default:
		err = fmt.Errorf("driver %q is not mysql or sqlite", at.Driver)
	}
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	t.conns.SetMaxOpenConns(connections)
	t.conns.SetMaxIdleConns(connections)
	return t, nil
}

func openMySQL(dsn, serverName string) (*sql.DB, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		// The driver's message may quote a part of the password.
		return nil, errors.New("its address is not a valid MySQL DSN")
	}
	if config.TLS != nil && serverName != "" {
		config.TLS.ServerName = serverName
	}
	config.Logger = &mysql.NopLogger{} // broken connections are counted instead
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// usualConnections is how many connections any server can spare at once: MySQL's default limit is 151.
const usualConnections = 64

// connect opens n connections now, so that the first queries pay for no handshake.
func (t *tables) connect(ctx context.Context, n int) error {
	for range min(t.conns.Stats().MaxOpenConnections, n) {
		conn, err := t.conns.Conn(ctx)
		if err != nil {
			return fmt.Errorf("connect to the database: %w", err)
		}
		defer conn.Close() // held until the end, or the next turn would get the same one
	}
	return nil
}
