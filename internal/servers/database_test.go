package servers

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

func open(t *testing.T, d *Database) (*sql.DB, *Access) {
	access := must(d.Open())
	db := must(sql.Open(d.Driver, access.DSN))
	t.Cleanup(func() { db.Close(); access.Close() })
	must(db.Exec("CREATE TABLE things (id INT PRIMARY KEY)"))
	must(db.Exec("INSERT INTO things VALUES (42)"))
	return db, access
}

func serves(db *sql.DB) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	var id int
	return db.QueryRowContext(ctx, "SELECT id FROM things").Scan(&id) == nil && id == 42
}

func TestDatabaseFaultsKeepTheData(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		d := newDB(t, mode)
		db, access := open(t, d)
		for _, fault := range []string{"db_kill", "db_freeze", "db_down", "db_blackhole", "db_latency, latency: 1h"} {
			undo := startFault(t, NewTargets(nil, access), fault)
			eventually(t, fault+" bites", func() bool { return !serves(db) })
			undo()
			eventually(t, "the row is back after "+fault, func() bool { return serves(db) })
		}
		check(t, d.Err())
	}, spec.Local, spec.Docker)
}

func TestAnAwkwardTempFolderIsUsedAndLeftEmpty(t *testing.T) {
	for _, mode := range []string{spec.Embedded, spec.Local} {
		t.Run(mode, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "it's 100% "+strings.Repeat("long ", 25)+"#1?")
			check(t, os.Mkdir(dir, 0o700))
			t.Setenv("TMPDIR", dir)
			d, r := newDB(t, mode), newRedis(t, mode, "")
			if db, _ := open(t, d); !serves(db) || len(must(os.ReadDir(dir))) == 0 {
				t.Error("the database does not serve from the folder")
			}
			check(t, d.Close())
			check(t, r.Close())
			if left := must(os.ReadDir(dir)); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestTheDatabaseTakesManyConnections(t *testing.T) {
	db := must(sql.Open("mysql", newDB(t, spec.Local).DirectDSN))
	defer db.Close()
	for range 500 {
		conn, err := db.Conn(t.Context())
		check(t, err)
		defer conn.Close()
	}
}

func TestAUsersDatabase(t *testing.T) {
	t.Parallel()
	theirs := newDB(t, spec.Docker) // the one with a password
	address := fmt.Sprintf("mysql://root:%s@%s/%s", theirs.config.Passwd, theirs.config.Addr, databaseName)
	_, err := StartDB(t.Context(), strings.Replace(address, theirs.config.Passwd, testPassword, 1), spec.Database{})
	wantError(t, err, "Access denied")

	d := newDB(t, address)
	db, access := open(t, d)
	if access.node.Process != nil || !strings.HasPrefix(d.Version(), "M") {
		t.Errorf("process %v, version %q", access.node.Process, d.Version())
	}
	own := must(external.DialDB(t.Context(), address))
	defer own.Close()
	before := reading(t, own.Stats).Counts
	for i := range 5 {
		check(t, db.QueryRow("SELECT id FROM things WHERE id > ?", i).Scan(new(int)))
		reading(t, own.Stats)
	}
	must(db.Exec("UPDATE things SET id = 43"))
	after := reading(t, own.Stats).Counts
	reads := after[record.DBQueries] - before[record.DBQueries]
	writes := after[record.DBWrites] - before[record.DBWrites]
	if reads != 5 || writes != 1 {
		t.Errorf("counted %d reads and %d writes, want 5 and 1", reads, writes)
	}
}

func TestTLSIsCheckedAgainstTheServersNameNotTheProxys(t *testing.T) {
	d := &Database{config: must(endpoint.ParseDatabase("mysql://app:p%3Fw@localhost:1/shop?tls=true"))}
	access := must(d.Open())
	defer access.Close()
	got := must(mysql.ParseDSN(access.DSN))
	if access.ServerName != "localhost" || got.TLSConfig != "true" || got.TLS.InsecureSkipVerify || got.Passwd != "p?w" {
		t.Errorf("got %+v", got)
	}
}
