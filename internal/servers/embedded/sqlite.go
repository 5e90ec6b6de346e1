package embedded

import (
	"context"
	"database/sql"
	"net/url"

	_ "modernc.org/sqlite" // registers SQLiteDriver
)

// SQLiteDriver is the name of the database/sql driver.
const SQLiteDriver = "sqlite"

// CreateSQLite creates an empty database file, and returns its DSN and SQLite's version.
func CreateSQLite(ctx context.Context, path string) (dsn, version string, err error) {
	file := url.URL{
		Scheme: "file", Path: path,
		RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate",
	}
	db, err := sql.Open(SQLiteDriver, file.String())
	if err != nil {
		return "", "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, "SELECT 'SQLite ' || sqlite_version()").Scan(&version)
	return file.String(), version, err
}
