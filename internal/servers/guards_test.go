package servers

import (
	"database/sql"
	"testing"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

func TestAFullRedisIsRefusedOverOneConnectionWithNoWrite(t *testing.T) {
	theirs, ctx := newRedis(t, spec.Local, ""), t.Context()
	admin := nodeClient(t, theirs, 0)
	fill(t, admin, 5000)
	check(t, admin.ConfigSet(ctx, "maxmemory", "3mb").Err())
	check(t, admin.ConfigResetStat(ctx).Err())
	ours := must(StartRedis(ctx, theirs.url, spec.Redis{}, external.NewTag().KeyPrefix()))
	defer ours.Close()
	wantError(t, must(ours.External().GuardMemory(ctx, 0)).Fits(0), "use a Redis with free memory")
	stats := resp.ParseInfo(admin.Info(ctx, "all").Val())
	if stats["total_connections_received"] != "1" || stats["cmdstat_set"] != "" {
		t.Errorf("%s connections, and SET: %s", stats["total_connections_received"], stats["cmdstat_set"])
	}
}

func TestAnAccountsOwnConnectionLimitIsKept(t *testing.T) {
	theirs, ctx := newDB(t, spec.Docker), t.Context() // the local server has no accounts
	root := must(sql.Open("mysql", theirs.DirectDSN))
	defer root.Close()
	must(root.Exec("CREATE USER app WITH MAX_USER_CONNECTIONS 40"))
	must(root.Exec("GRANT ALL ON " + databaseName + ".* TO app"))
	ours := newDB(t, "mysql://app@"+theirs.config.Addr+"/"+databaseName)
	check(t, ours.External().CheckConnections(ctx, 35))
	wantError(t, ours.External().CheckConnections(ctx, 36), "max_user_connections is 40")
}

func TestLocalServersListenOnlyOnLoopback(t *testing.T) {
	bound := nodeClient(t, newRedis(t, spec.Local, ""), 0).ConfigGet(t.Context(), "bind").Val()["bind"]
	db := must(sql.Open("mysql", newDB(t, spec.Local).DirectDSN))
	defer db.Close()
	var address string
	check(t, db.QueryRow("SELECT @@bind_address").Scan(&address))
	if bound != "127.0.0.1" || address != "127.0.0.1" {
		t.Errorf("Redis listens on %q and the database on %q", bound, address)
	}
}

func TestAUsersDatabaseIsNeverFilled(t *testing.T) {
	theirs, ctx := newDB(t, spec.Local), t.Context()
	direct := must(sql.Open("mysql", theirs.DirectDSN))
	defer direct.Close()
	must(direct.Exec("SET GLOBAL max_connections = 40"))
	ours := newDB(t, "mysql://root@"+theirs.config.Addr+"/"+databaseName)
	check(t, ours.External().AcquireLease(ctx, external.NewTag()))
	access := must(ours.Open())
	defer access.Close()

	pool := must(sql.Open("mysql", access.DSN))
	defer pool.Close()
	for range 40 {
		if conn, err := pool.Conn(ctx); err == nil {
			defer conn.Close()
		}
	}
	wantError(t, ours.Err(), "max_connections is 40")
	var name string
	var most int
	check(t, direct.QueryRow("SHOW GLOBAL STATUS LIKE 'Max_used_connections'").Scan(&name, &most))
	if most != 38 {
		t.Errorf("%d connections were in use, want 38", most)
	}
}
