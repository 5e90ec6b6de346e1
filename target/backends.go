package target

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

// Backends says where the service keeps its data. It touches only keys under
// KeyPrefix, and the tables Table and Table_outbox.
type Backends struct {
	Redis     *redis.UniversalOptions `json:"-"`
	KeyPrefix string                  // "cachedrill:" if empty
	Driver    string                  // "mysql" or "sqlite"
	DSN       string
	Table     string // "cachedrill_products" if empty
	Dir       string // for the fallback snapshot; the temporary folder if empty

	// DBServerName is the name on the database's certificate, if DSN leads to a proxy.
	DBServerName string
	// Budget, if set, is asked before anything is added to Redis's memory.
	Budget MemoryBudget `json:"-"`
	// BackstopTTL is given to the keys that would have no TTL: those of
	// logical_expiry and the shared Bloom filter. The caller must renew it for as
	// long as the service runs. With 0 they stay for good.
	BackstopTTL time.Duration
}

const sqliteDriver = "sqlite"

var tableName = regexp.MustCompile(`^[A-Za-z_]\w{0,56}$`)

func (b Backends) prefix() string {
	return strings.TrimSuffix(cmp.Or(b.KeyPrefix, "cachedrill"), ":") + ":"
}

// tables is the service's part of a database, with no model of its capacity.
type tables struct {
	*sql.DB
	driver, products, outbox string
}

func (b Backends) openTables(connections int) (*tables, error) {
	t := &tables{driver: b.Driver, products: cmp.Or(b.Table, "cachedrill_products")}
	t.outbox = t.products + "_outbox"
	if !tableName.MatchString(t.products) {
		return nil, fmt.Errorf("table name %q is not up to 57 letters, digits and underscores", t.products)
	}
	var err error
	switch b.Driver {
	case "mysql":
		t.DB, err = openMySQL(b.DSN, b.DBServerName)
	case sqliteDriver:
		// SQLite has one writer, and refuses a second rather than queue it.
		connections = 1
		t.DB, err = sql.Open(sqliteDriver, b.DSN)
	default:
		err = fmt.Errorf("driver %q is not mysql or sqlite", b.Driver)
	}
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	t.SetMaxOpenConns(connections)
	t.SetMaxIdleConns(connections)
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
