package endpoint

import (
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// IsPostgres reports whether a URL has one of PostgreSQL's schemes.
func IsPostgres(address string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(address)), "://")
	return IsURL(address) && (scheme == "postgres" || scheme == "postgresql")
}

// ParsePostgres reads a postgres:// or postgresql:// URL. As with psql, what it leaves
// out is taken from the PG environment variables and the password file.
func ParsePostgres(address string) (*pgconn.Config, error) {
	u, err := parseURL(address, "postgres://user:password@host:5432/database", "postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(u.String())
	if err != nil { // which quotes the URL
		return nil, spec.BadChoice("the database URL has a port or an option that PostgreSQL's client refuses%s; "+
			"the usual option is sslmode=disable, require or verify-full", refusedOption(u))
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "cachedrill"
	}
	return config, nil
}

// refusedOption names an option that is refused on its own, in brackets, or is "".
func refusedOption(u *url.URL) string {
	for name, values := range u.Query() {
		alone := url.URL{Scheme: u.Scheme, Host: "localhost", RawQuery: url.Values{name: values}.Encode()}
		needsAnother := name == "sslcert" || name == "sslkey"
		if _, err := pgconn.ParseConfig(alone.String()); err != nil && !needsAnother {
			return " (" + name + ")"
		}
	}
	return ""
}

// CheckMeteredDatabase refuses the address of a database whose counters could not be read.
func CheckMeteredDatabase(address string) error {
	if IsPostgres(address) {
		_, err := ParsePostgres(address)
		return err
	}
	if _, err := parseURL(address, "mysql://user:password@host:3306 or postgres://user:password@host:5432/database",
		"mysql", "mariadb"); err != nil {
		return err
	}
	_, err := ParseMySQL(address)
	return err
}
