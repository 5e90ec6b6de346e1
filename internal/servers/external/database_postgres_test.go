package external

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func TestPostgresIsMeteredOrSaysWhatToEnable(t *testing.T) {
	addr, ctx := testenv.PostgreSQL(t), t.Context()
	url := func(user string) string { return "postgresql://" + user + ":hunter2@" + addr + "/postgres" }
	admin := must(pgconn.Connect(ctx, url("postgres")))
	defer admin.Close(ctx)
	run := func(sql string) { must(admin.Exec(ctx, sql).ReadAll()) }

	for _, c := range []struct{ advice, remedy string }{
		{"does not exist", "CREATE USER watcher"},
		{"CREATE EXTENSION", "CREATE EXTENSION pg_stat_statements"},
		{"GRANT pg_read_all_stats", "GRANT pg_read_all_stats TO watcher; " +
			"ALTER USER watcher SET pg_stat_statements.track = none"},
		{"track = top", "ALTER USER watcher RESET ALL"},
	} {
		_, err := DialDB(ctx, url("watcher"))
		if err == nil || !strings.Contains(err.Error(), c.advice) || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("got %v, want %q and no password", err, c.advice)
		}
		run(c.remedy)
	}

	run("CREATE TABLE items (id int); TABLE items")
	db := must(DialDB(ctx, url("watcher")))
	defer db.Close()
	if !strings.HasPrefix(db.Version(), "PostgreSQL 1") {
		t.Errorf("the version is %q", db.Version())
	}
	for _, c := range []struct {
		sql           string
		reads, writes int64
		breaks        int
	}{
		{"", 0, 0, 0},
		{"BEGIN; TABLE items; SELECT * FROM items WHERE id = 2; SELECT 1; INSERT INTO items VALUES (1); COMMIT", 2, 1, 0},
		{"PREPARE a (int) AS SELECT id FROM items LIMIT $1; EXECUTE a(1); EXECUTE a(2)", 4, 1, 0},
		{"SELECT pg_stat_statements_reset()", 4, 1, 1},
		{"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'watcher'; TABLE items", 5, 1, 1},
	} {
		run(c.sql)
		got := db.Stats(ctx)
		for tries := 0; got.Counts == nil && tries < 1000; tries++ { // a reading may be slow, or find no connection
			time.Sleep(20 * time.Millisecond)
			got = db.Stats(ctx)
		}
		if got.Counts == nil || got.Counts[record.DBQueries] != c.reads || got.Counts[record.DBWrites] != c.writes ||
			got.Breaks[record.DBQueries] != c.breaks {
			t.Errorf("after %q: got %+v, want %+v", c.sql, got, c)
		}
	}
}

func TestAPostgresURLIsCheckedWithoutBeingQuoted(t *testing.T) {
	const server = "postgres://me:hunter2@127.0.0.1/shop"
	_, asOurDatabase := endpoint.ParseDatabase(server)
	for want, err := range map[string]error{
		"needs MySQL or MariaDB": asOurDatabase,
		"(sslmode)":              endpoint.CheckMeteredDatabase(server + "?sslmode=hunter2"),
		"%2F":                    endpoint.CheckMeteredDatabase("postgres://me:hunter2/x@127.0.0.1/shop"),
		"or postgres://":         endpoint.CheckMeteredDatabase("oracle://me:hunter2@127.0.0.1/shop"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
	testenv.NoError(t, endpoint.CheckMeteredDatabase(server+"?sslmode=require"))
}
