package external

import (
	"database/sql"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	miniserver "github.com/alicebob/miniredis/v2/server"
)

const killedHolder = "cachedrill on another.test, process 1"

func TestOnlyTheKeysOfKilledRunsAreRemoved(t *testing.T) {
	theirs, ctx := startRedis(t), t.Context()
	direct := theirs.client
	killed, live := NewTag(), NewTag()
	check(t, direct.Set(ctx, killed.leaseKey(), killedHolder, leaseTTL-time.Hour).Err())
	check(t, direct.Set(ctx, live.leaseKey(), killedHolder, leaseTTL).Err())
	const legacy, entry = "cachedrill:abcdefgh:product:1", "p\x00\x00"
	kept := []string{live.KeyPrefix() + "product:1", "cachedrill:settings:product:1", "cachedrill:abcdefgh:mine"}
	for _, key := range append(kept, killed.KeyPrefix()+"product:1") {
		check(t, direct.Set(ctx, key, "theirs", 0).Err())
	}
	check(t, direct.Set(ctx, legacy, entry, 0).Err())
	own := must(DialRedis(ctx, theirs.url))
	defer own.Close()

	check(t, direct.Info(ctx).Err()) // as such a run does while it is going
	if removed := must(own.RemoveLeftovers(ctx)); !slices.Equal(removed, []Tag{killed}) {
		t.Errorf("removed %v, want only %v", removed, killed)
	}
	check(t, direct.Ping(ctx).Err())
	must(own.RemoveLeftovers(ctx))
	want := slices.Sorted(slices.Values(append(kept, live.leaseKey())))
	if got := slices.Sorted(slices.Values(direct.Keys(ctx, "*").Val())); !slices.Equal(got, want) {
		t.Errorf("left %v, want %v", got, want)
	}

	check(t, direct.Set(ctx, live.KeyPrefix()+"backstop", 1, 90*time.Minute).Err())
	check(t, direct.Set(ctx, live.KeyPrefix()+"real", 1, time.Hour).Err())
	check(t, own.renewBackstops(ctx, live, time.Hour))
	backstop, ttl := direct.TTL(ctx, live.KeyPrefix()+"backstop").Val(), direct.TTL(ctx, live.KeyPrefix()+"real").Val()
	if backstop <= 90*time.Minute || ttl > time.Hour {
		t.Errorf("after renewal the backstop is %v and the real TTL %v", backstop, ttl)
	}
}

func TestAUsersRedisMustShowThatItHasRoom(t *testing.T) {
	theirs, ctx := startRedis(t), t.Context()
	admin := theirs.client
	check(t, admin.ConfigSet(ctx, "maxclients", "70").Err())
	check(t, admin.ACLSetUser(ctx, "app", "on", ">"+testPassword, "~*", "+@all", "-@dangerous").Err())
	dial := func(address string) *Redis {
		own := must(DialRedis(ctx, address))
		t.Cleanup(func() { check(t, own.Close()) })
		return own
	}
	wantError(t, dial(theirs.url).CheckConnections(ctx, 64), "maxclients is 70")

	denied := strings.Replace(theirs.url, "://", "://app:"+testPassword+"@", 1)
	_, err := dial(denied).GuardMemory(ctx, 0)
	wantError(t, err, "allow INFO")
	guard := must(dial(denied+"?spare_memory=10MB").GuardMemory(ctx, 0))
	check(t, guard.Fits(9e6))
	wantError(t, guard.Fits(10e6), "can spare")
}

func TestAPasswordThatRedisQuotesIsHidden(t *testing.T) {
	theirs := miniredis.RunT(t)
	theirs.Server().SetPreHook(func(peer *miniserver.Peer, _ string, args ...string) bool {
		peer.WriteError("ERR unknown command, with args beginning with: " + strings.Join(args, " "))
		return true
	})
	_, err := DialRedis(t.Context(), "redis://:"+testPassword+"@"+theirs.Addr())
	wantError(t, err, "unknown command")
}

func TestAUsersDatabaseKeepsItsTablesAndConnections(t *testing.T) {
	theirs, ctx := startDatabase(t), t.Context()
	direct := must(sql.Open("mysql", theirs.dsn))
	defer direct.Close()
	address := theirs.url
	killed, live := NewTag(), NewTag()
	going := dialDB(t, address)
	check(t, going.AcquireLease(ctx, live))
	for _, statement := range []string{
		"CREATE TABLE " + live.Table() + " (id INT)",
		"CREATE TABLE " + killed.Table() + " (id INT)",
		"CREATE TABLE " + killed.leaseTable() + " LIKE " + live.leaseTable(),
		"INSERT INTO " + killed.leaseTable() + " VALUES (1, '" + killedHolder + "', '2020-01-01')",
		"CREATE TABLE cachedrill_products_archived (id INT)",
		"SET GLOBAL max_connections = 100",
	} {
		must(direct.Exec(statement))
	}

	later := dialDB(t, address)
	if removed := must(later.RemoveLeftovers(ctx, []Tag{"archived"})); !slices.Equal(removed, []Tag{killed}) {
		t.Errorf("removed %v, want only %v", removed, killed)
	}
	check(t, later.CheckConnections(ctx, 50))
	wantError(t, later.CheckConnections(ctx, 90), "max_connections is 100")
	check(t, going.Close())
	left := slices.Collect(maps.Keys(must(later.findTables(ctx))))
	if !slices.Equal(left, []string{"cachedrill_products_archived"}) {
		t.Errorf("left %v", left)
	}
}

func TestALostLeaseStopsTheRunUnlessAFaultCanExplainIt(t *testing.T) {
	theirs, ctx, tag := miniredis.RunT(t), t.Context(), NewTag()
	own := must(DialRedis(ctx, theirs.Addr()))
	defer own.Close()
	wantError(t, own.renewLease(ctx, tag, false), "keys were removed")
	check(t, own.renewLease(ctx, tag, true))
	if got := must(own.readLease(ctx, tag)); got.holder != thisHolder() {
		t.Errorf("the lease is now %v", got)
	}
}

func TestTablesWithNoLeaseAreDroppedOnlyOnceTheirRunIsGone(t *testing.T) {
	theirs, ctx := startDatabase(t), t.Context()
	const old = Tag("abcdefgh")
	going := must(sql.Open("mysql", theirs.dsn))
	defer going.Close()
	must(going.Exec("CREATE TABLE " + old.Table() + " (id BIGINT, version BIGINT)"))
	must(going.Exec("CREATE TABLE " + old.outboxTable() + " (ticket BIGINT, id BIGINT)"))
	later := dialDB(t, theirs.url)
	if removed := must(later.RemoveLeftovers(ctx, []Tag{old})); len(removed) > 0 {
		t.Fatal("dropped the tables of a run that is still connected")
	}

	check(t, going.Close())
	eventually(t, "the run's connection is gone", func() bool { return must(later.threadsConnected(ctx)) == 1 })
	if removed := must(later.RemoveLeftovers(ctx, nil)); len(removed) > 0 {
		t.Fatal("dropped the tables of a run that may be between variants")
	}
	must(later.RemoveLeftovers(ctx, []Tag{old}))
	if left := must(later.findTables(ctx)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
