package endpoint

import (
	"cmp"
	"net"
)

// DatabaseAddress returns the host:port of a MySQL or PostgreSQL URL, and drops the rest.
func DatabaseAddress(address string) (string, error) {
	const example = "mysql://host:3306 or postgres://host:5432"
	u, err := parseURL(address, example, "mysql", "mariadb", "postgres", "postgresql")
	if err != nil {
		return "", err
	}
	defaultPort := "3306"
	if IsPostgres(address) {
		defaultPort = "5432"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), nil
}
