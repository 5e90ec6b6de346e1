package target_test

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/db"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func freePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func startProgram(t testing.TB, dir string, argv ...string) (stop func()) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(stop)
	return stop
}

// A realRedis is a redis-server and a direct client of it.
type realRedis struct {
	*redis.Client
	addr, port string
	kill       func()
}

func startRedis(t testing.TB, port, config string, flags ...string) realRedis {
	testenv.Need(t, "redis-server")
	dir := t.TempDir()
	text := fmt.Appendf(nil, "bind 127.0.0.1\nport %s\n%s\n", port, config)
	must(t, os.WriteFile(filepath.Join(dir, "conf"), text, 0o600))
	r := realRedis{addr: "127.0.0.1:" + port, port: port}
	r.kill = startProgram(t, dir, append([]string{"redis-server", filepath.Join(dir, "conf")}, flags...)...)
	r.Client = redis.NewClient(&redis.Options{Addr: r.addr, Protocol: 2, MaxRetries: -1, ReadTimeout: longWait})
	t.Cleanup(func() { _ = r.Close() })
	eventually(t, "Redis answers", func() bool { return r.Ping(t.Context()).Err() == nil })
	return r
}

func startMariaDB(t testing.TB) (dsn string) {
	testenv.Need(t, "mariadbd")
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "shop"), 0o700))
	port := freePort(t)
	argv := []string{
		"mariadbd", "--no-defaults", "--datadir=" + dir, "--socket=s", "--bind-address=127.0.0.1", "--port=" + port,
		"--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=32M",
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	startProgram(t, dir, argv...)
	dsn = "root@tcp(127.0.0.1:" + port + ")/shop"
	conns, err := sql.Open("mysql", dsn)
	must(t, err)
	defer conns.Close()
	eventually(t, "MariaDB answers", func() bool { return conns.Ping() == nil })
	return dsn
}

const clusterSlots = 16384

// readTogether makes n concurrent reads of one product, and waits for them.
func (r *fixture) readTogether(n int, id catalog.ID, version int64) {
	var reads sync.WaitGroup
	for range n {
		reads.Go(func() { r.want(id, version) })
	}
	reads.Wait()
}

func startCluster(t *testing.T) (nodes []realRedis) {
	ctx := t.Context()
	var firstBus string
	for i := range 3 {
		bus := freePort(t)
		const config = "save \"\"\ncluster-enabled yes\ncluster-require-full-coverage no\ncluster-port "
		node := startRedis(t, freePort(t), config+bus)
		must(t, node.ClusterAddSlotsRange(ctx, i*clusterSlots/3, (i+1)*clusterSlots/3-1).Err())
		must(t, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		nodes = append(nodes, node)
		if i == 0 {
			firstBus = bus
		} else {
			must(t, node.Do(ctx, "cluster", "meet", "127.0.0.1", nodes[0].port, firstBus).Err())
		}
	}
	for _, node := range nodes {
		eventually(t, "the Cluster is whole", func() bool {
			info := node.ClusterInfo(ctx).Val()
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
		})
	}
	return nodes
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	start := func(prefix, mitigations string) *fixture {
		c := configOf(t, `mitigations: `+mitigations)
		c.Backends.KeyPrefix = prefix
		c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{nodes[0].addr}, IsClusterMode: true}
		return startFixture(t, c)
	}

	r := start("split", `{hot_key_split: {top: 5, copies: 3}, mutex: true, bloom: {shared: true},
		invalidation: {strategy: lease}, big_values: {above: 200B, mode: split}}`)
	for id := range r.catalog.Top(5) {
		_, err := r.Serve(ctx, 0, id, true)
		must(t, err)
		r.readTogether(20, id, 2)
		for i, node := range nodes {
			keys, err := node.Keys(ctx, fmt.Sprintf("split:product:%d:{*}", id)).Result()
			copies := slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, ":lease") })
			if len(copies) != 1 {
				t.Errorf("shard %d holds %q of product %d, want one copy: %v", i, copies, id, err)
			}
		}
	}
	must(t, r.Expire(ctx, []catalog.ID{1, 50, 51}))
	r.want(50, 1)
	r.want(absent, 0)
	r.wantCounts(counts{record.DBDemand: 6, record.RedisErrors: 0, record.BloomRefusals: 1})

	r = start("plain", `{breaker: {failures: 1, redis_cooldown: 10m}}`)
	onLast := int64(len(nodes[2].Keys(ctx, "plain:*").Val()))
	nodes[2].kill()
	for id := range r.catalog.Top(100) {
		r.want(id, 1)
	}
	r.wantCounts(counts{record.RedisHits: 100 - onLast, record.RedisErrors: onLast, record.RedisSkipped: onLast - 1})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	primary := startRedis(t, freePort(t), "save \"\"\nrepl-diskless-sync-delay 0")
	replica := startRedis(t, freePort(t), "save \"\"\nreplicaof 127.0.0.1 "+primary.port)
	eventually(t, "the replica follows", func() bool {
		return strings.Contains(replica.Info(ctx).Val(), "master_link_status:up")
	})
	config := "sentinel monitor shop 127.0.0.1 " + primary.port + " 1\n" +
		"sentinel down-after-milliseconds shop 200\nsentinel failover-timeout shop 2000"
	sentinel := startRedis(t, freePort(t), config, "--sentinel")

	c := configOf(t, `{}`)
	c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{sentinel.addr}, MasterName: "shop"}
	r := startFixture(t, c)
	r.readTogether(50, 1, 1)
	r.wantCounts(counts{record.RedisHits: 50})
	eventually(t, "the replica has the keys and Sentinel knows it", func() bool {
		known, _ := sentinel.Do(ctx, "sentinel", "replicas", "shop").Slice()
		return replica.DBSize(ctx).Val() == 100 && len(known) == 1
	})
	primary.kill()
	eventually(t, "the replica is in use", func() bool { r.want(1, 1); return r.count(record.RedisHits) > 50 })
}

func TestTables(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { testTables(t, db.Location{Driver: "sqlite", DSN: t.TempDir() + "/db"}) })
	t.Run("mysql", func(t *testing.T) { testTables(t, db.Location{Driver: "mysql", DSN: startMariaDB(t)}) })
}

func testTables(t *testing.T, at db.Location) {
	ctx, data := t.Context(), catalog.Data{Products: 20_007} // more than one page of a scan
	must(t, db.Load(ctx, at, data))
	tables, err := db.Open(ctx, at, db.Settings{Connections: 4}, catalog.New(data), new(counter.Set))
	must(t, err)
	defer tables.Close()
	for _, write := range []struct {
		id   catalog.ID
		want int64
	}{{5, 2}, {absent, 1}, {5, 3}, {absent, 2}} {
		if got, err := tables.Update(ctx, write.id); got.Version != write.want || err != nil {
			t.Errorf("writing %d gave version %d, %v; want %d", write.id, got.Version, err, write.want)
		}
	}
	must(t, db.Reset(ctx, at, data))
	var last catalog.ID
	must(t, tables.Scan(ctx, 1, catalog.MaxID, func(id catalog.ID, version int64) {
		last++
		if id != last || version != 1 {
			t.Fatalf("row %d is product %d at version %d", last, id, version)
		}
	}))
	if last != catalog.ID(data.Products) {
		t.Errorf("%d rows, want %d", last, data.Products)
	}
	conns, err := sql.Open(at.Driver, at.DSN)
	must(t, err)
	defer conns.Close()
	_, err = conns.ExecContext(ctx, "DROP TABLE cachedrill_products")
	must(t, err)
	if _, err := tables.Product(ctx, 1); catalog.Answered(err) {
		t.Errorf("reading a dropped table: %v", err)
	}
	at.Table = "products; --"
	if db.Load(ctx, at, data) == nil {
		t.Error("a table name that is not a name was taken")
	}
}
