package servers

import (
	"cmp"
	"context"
	"database/sql"
	"net"
	"strings"

	"github.com/go-sql-driver/mysql"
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
