package runner_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func TestTargetGetsARedisThatFaultsCanHarm(t *testing.T) {
	testenv.Need(t, "redis-server")
	d := newDrill(t)
	listen := d.freeAddress()
	cache := redis.NewClient(&redis.Options{Addr: listen})
	defer cache.Close()
	_, target := d.serve(func(_ http.ResponseWriter, r *http.Request) {
		if errors.Is(cache.Get(r.Context(), "page:1").Err(), redis.Nil) {
			cache.Set(r.Context(), "page:1", "text", time.Hour)
		}
	})
	yaml := fmt.Sprintf("proxies: {redis: {listen: %q}}\nfaults: [{at: 250ms, kind: flush}]\n", listen)
	w := d.run(verdict.NotJudged, target+yaml)
	hits, _ := w.Total(record.RedisHits)
	if env := d.rec.Environment; env.Redis != spec.Local || env.Versions["redis"] == "" || hits == 0 {
		t.Errorf("%v hits in %+v", hits, env)
	}
}

func TestTargetFaultOnARedisThatItDoesNotUseIsInvalid(t *testing.T) {
	d := newDrill(t)
	d.Redis = spec.Embedded
	_, target := d.serve(answerAll)
	yaml := fmt.Sprintf("proxies: {redis: {listen: %q}}\nfaults: [{at: 0s, kind: flush}]\n", d.freeAddress())
	d.run(verdict.Invalid, target+yaml, "proxies.redis.ttl_scale=0.5")
	d.said("ttl_scale changed no TTL")
	d.said("carried no traffic")
	d.said("embedded imitation")
}

func TestARedisThatOnlyAHealthCheckUsesProvesNoHitRatio(t *testing.T) {
	testenv.Need(t, "redis-server")
	d := newDrill(t)
	listen := d.freeAddress()
	cache := redis.NewClient(&redis.Options{Addr: listen})
	defer cache.Close()
	var requests atomic.Int64
	_, target := d.serve(func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%25 == 0 {
			cache.Set(r.Context(), "health", "ok", 0)
			cache.Get(r.Context(), "health")
		}
	})
	yaml := fmt.Sprintf("proxies: {redis: {listen: %q}}\nexpect: [{metric: redis_hit_ratio, above: 90%%}]\n", listen)
	d.run(verdict.Invalid, target+yaml)
	d.said("looks like a health check")
}
