package endpoint

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// ParseMySQL reads a mysql:// or mariadb:// URL.
func ParseMySQL(address string) (*mysql.Config, error) {
	u, err := parseURL(address, "mysql://user:password@host:3306/database", "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	addr := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	query := u.Query()
	if query.Has("password") { // the driver would send it as a variable, and quote it
		return nil, spec.BadChoice("the database URL takes its password before the host: mysql://user:password@host")
	}
	config, err := mysql.ParseDSN("tcp(" + addr + ")/?" + query.Encode())
	if err != nil {
		return nil, spec.BadChoice("the database URL: %w", err)
	}
	config.User, config.DBName, config.Logger = u.User.Username(), strings.Trim(u.Path, "/"), &mysql.NopLogger{}
	config.Passwd, _ = u.User.Password()
	return config, nil
}

// ParseDatabase is ParseMySQL for a URL that must name the database for our tables.
func ParseDatabase(address string) (*mysql.Config, error) {
	if IsPostgres(address) {
		return nil, spec.BadChoice("the reference service needs MySQL or MariaDB, not PostgreSQL; " +
			"to drill your own service on PostgreSQL, give proxies.database or target.metrics.database")
	}
	config, err := ParseMySQL(address)
	if err == nil && config.DBName == "" {
		return nil, spec.BadChoice("the database URL names no database; " +
			"end it with one, as in mysql://user:password@host:3306/drills")
	}
	return config, err
}

// OpenMySQL returns a pool. It does not connect yet.
func OpenMySQL(config *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// MySQLVersion returns the server's name and version, such as "MariaDB 10.11.19".
// It uses SHOW, which the server does not count as a SELECT.
func MySQLVersion(ctx context.Context, db *sql.DB) (string, error) {
	var name, version string
	err := db.QueryRowContext(ctx, "SHOW GLOBAL VARIABLES LIKE 'version'").Scan(&name, &version)
	number, _, _ := strings.Cut(version, "-")
	if strings.Contains(version, "MariaDB") {
		return "MariaDB " + number, err
	}
	return "MySQL " + number, err
}

// IsMySQLError reports whether the server answered with one of these error numbers.
func IsMySQLError(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}
