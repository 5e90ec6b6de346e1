package chaos

import (
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/settings"
)

func TestCheckSupported(t *testing.T) {
	single := Server{Proxied: true, Ours: true, Nodes: []string{"primary"}}
	local := Abilities{
		Redis: single, Database: Server{Proxied: true, Ours: true},
		Expire: true, NumericIDs: true, Restart: true, Mitigations: []string{"bloom"},
	}
	sentinel := Abilities{
		Redis: Server{Proxied: true, Ours: true, Sentinels: true, Nodes: []string{"primary", "sentinel-1"}},
	}
	embedded := Abilities{
		Redis: Server{Proxied: true, Ours: true, Embedded: true}, Database: Server{Ours: true, Embedded: true},
	}
	theirs := Proxies{Redis: &RedisRoute{}}.Abilities()

	for _, c := range []struct {
		can        Abilities
		step, want string
	}{
		{local, "redis_kill, node: primary", ""},
		{local, "db_freeze", ""},
		{local, "db_cpu", "database.cpu"},
		{Abilities{Database: Server{Ours: true, CPULimited: true}}, "db_cpu, keep: 10%", ""},
		{embedded, "db_cpu", "--db local"},
		{theirs, "db_cpu", "that it started"},
		{local, "enable, mitigation: bloom", ""},
		{local, "enable, mitigation: blom", "there are bloom"},
		{local, "expire, ids: [sku-1]", `"sku-1" is not a product ID`},
		{local, "redis_down, node: replica", "this topology has primary"},
		{local, "redis_failover", "set redis.topology to sentinel"},
		{sentinel, "redis_failover", ""},
		{sentinel, "redis_kill, node: sentinel-1", ""},
		{sentinel, "flush, node: sentinel-1", "holds no data"},
		{embedded, "redis_kill", ""},
		{embedded, "redis_freeze", "--redis local"},
		{embedded, "db_latency, latency: 1s", "--db local"},
		{embedded, "db_kill", "--db local"},
		{theirs, "redis_blackhole", ""},
		{theirs, "exec, run: [x]", ""},
		{theirs, "redis_down, node: primary", "named nodes"},
		{theirs, "db_down", "no proxy"},
		{theirs, "flush", "that it started"},
		{theirs, "redis_kill", "that it started"},
		{theirs, "redis_freeze", "that it started"},
		{theirs, "redis_memory", "that it started"},
		{theirs, "redis_block", "that it started"},
		{theirs, "redis_failover", "that it started"},
		{theirs, "expire, top: 5", "--allow-expire"},
		{Abilities{Expire: true}, "expire, ids: [sku-1]", ""},
		{theirs, "enable, mitigation: bloom", "only the reference service"},
		{theirs, "service_restart", "target.command"},
	} {
		err := settings.Must[Step]("{at: 1s, kind: " + c.step + "}").CheckSupported(c.can)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.step, err, c.want)
		}
	}
}

func TestBadSteps(t *testing.T) {
	for step, want := range map[string]string{
		"flush, for: 1s":                            "takes no `for`",
		"redis_failover, for: 1s":                   "takes no `for`",
		"db_down, node: primary":                    "takes no `node`",
		"expire":                                    "either ids or top",
		"expire, ids: [1], top: 1":                  "either ids or top",
		"redis_latency":                             "latency",
		"redis_latency, latency: 1ms, jitter: 2ms":  "jitter is more",
		"redis_memory, keep: 10%, maxmemory: 10MiB": "not both",
		"redis_bandwidth, per_second: 0B":           "per_second",
		"exec, run: []":                             "program",
	} {
		_, err := settings.Decode[Step](must(settings.Parse("step.yaml", []byte("{at: 1s, kind: "+step+"}"))), "")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}
