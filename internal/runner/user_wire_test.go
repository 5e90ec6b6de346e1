package runner_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
)

// cacheAside starts a service that keeps each answer in Redis, under the name that keyOf gives it.
func (d *drill) cacheAside(options *redis.Options, keyOf func(id string) string) (target string) {
	client := redis.NewClient(options)
	d.Cleanup(func() { _ = client.Close() })
	_, target = d.serve(func(_ http.ResponseWriter, r *http.Request) {
		key := keyOf(path.Base(r.URL.Path))
		if errors.Is(client.Get(r.Context(), key).Err(), redis.Nil) {
			client.Set(r.Context(), key, "a page with "+planted, time.Hour)
		}
	})
	return target
}

const (
	planted  = "tk9Zq81LmX7vv3"
	fiveKeys = "traffic.shoppers.keys={ids: [1, 2, 3, 4, 5]}"
)

func productKey(id string) string { return "product:" + id }

func redisProxy(listen, upstream string) string {
	return fmt.Sprintf("proxies: {redis: {listen: %q, upstream: %q}}\n", listen, upstream)
}

func TestTheWireCountsEveryLookupAndKeepsNoSecret(t *testing.T) {
	d, cache := newDrill(t), miniredis.RunT(t)
	cache.RequireAuth(planted)
	listen := d.freeAddress()
	target := d.cacheAside(&redis.Options{Addr: listen, Password: planted}, func(id string) string {
		return "product:" + planted + id
	})
	d.run(verdict.NotJudged, target+redisProxy(listen, cache.Addr()), fiveKeys)
	patterns := d.rec.Runs[0].Wire.Cache.Patterns
	if len(patterns) != 1 || patterns[0].Hits+patterns[0].Misses != 100 || patterns[0].TTL.Max != 3_600_000 {
		t.Errorf("the patterns are %+v", patterns)
	}
	out := filepath.Join(d.dir, "out")
	testenv.NoError(t, report.New(d.rec).Write(out))
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(out, "*"))) {
		if bytes.Contains(testenv.Must(os.ReadFile(file)), []byte(planted)) {
			t.Errorf("%s holds the token", filepath.Base(file))
		}
	}
}

func TestAProxyThatIsGoneAroundProvesNoCeiling(t *testing.T) {
	d, cache := newDrill(t), miniredis.RunT(t)
	target := d.cacheAside(&redis.Options{Addr: cache.Addr()}, productKey)
	proxies := fmt.Sprintf("proxies: {redis: {listen: %q, upstream: %q}, database: {listen: %q, upstream: %[2]q}}\n",
		d.freeAddress(), cache.Addr(), d.freeAddress())
	d.run(verdict.Invalid, target+proxies+"expect: [{metric: redis_misses, below: 1}, {metric: db_queries, below: 1}]")
	d.said("no cache lookup passed proxies.redis")
	d.said("no query on a table passed proxies.database")
	for _, check := range verdict.Judge(d.rec).Runs[0].Checks {
		if !check.Implied && check.Status != verdict.NoData {
			t.Errorf("%s: %s", check.Wanted(), check.Status)
		}
	}
}

func TestLookupsAtStartUpProveNoCeiling(t *testing.T) {
	d, cache := newDrill(t), miniredis.RunT(t)
	listen := d.freeAddress()
	client := redis.NewClient(&redis.Options{Addr: listen})
	defer client.Close()
	url, target := d.serve(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ready" {
			client.Get(r.Context(), productKey("1"))
		}
	})
	yaml := target + redisProxy(listen, cache.Addr()) + "expect: [{metric: repeat_misses, below: 1}]"
	d.run(verdict.Invalid, yaml, "target.ready="+url+"/ready")
	d.said("no cache lookup passed proxies.redis")
}

func TestEncryptedTrafficStopsARunThatAnAbortRuleGuards(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	cache := miniredis.NewMiniRedis()
	testenv.NoError(t, cache.StartTLS(&tls.Config{Certificates: certified.TLS.Certificates}))
	defer cache.Close()

	d := newDrill(t)
	listen := d.freeAddress()
	trusting := certified.Client().Transport.(*http.Transport).TLSClientConfig
	target := d.cacheAside(&redis.Options{Addr: listen, TLSConfig: trusting}, productKey)
	yaml := target + redisProxy(listen, cache.Addr()) + "abort: [{metric: redis_misses, above: 1000}]"
	whole := d.run(verdict.Invalid, yaml, "duration=5m")
	d.said("could never stop the run")
	if _, measured := whole.Total(record.RedisMisses); measured || d.rec.Runs[0].Wire.Cache != nil {
		t.Error("traffic that could not be read gave figures")
	}
}

func TestTheHottestKeysExpireThoughOnlyTheWireKnowsThem(t *testing.T) {
	cache := miniredis.RunT(t)
	const database = 3
	newYAML := func(d *drill) string {
		listen := d.freeAddress()
		target := d.cacheAside(&redis.Options{Addr: listen, DB: database}, func(id string) string {
			cache.FastForward(time.Millisecond) // its TTLs run out only so
			return fmt.Sprintf("\x00%x", strings.Repeat(id, 16))
		})
		return target + redisProxy(listen, cache.Addr()) + "faults: [{at: 1s, kind: expire, top: 1}]"
	}
	d := newDrill(t)
	err := d.try(t.Context(), newYAML(d), "duration=2s")
	if !errors.As(err, new(system.InputError)) || !strings.Contains(err.Error(), "--allow-expire") {
		t.Fatalf("without permission: %v", err)
	}

	d = newDrill(t)
	d.AllowExpire = true
	d.run(verdict.NotJudged, newYAML(d), "duration=3s", "traffic.shoppers.keys={ids: [7]}")
	if lost := record.NewWindow(d.rec.Runs[0].Intervals).Count(record.LostMisses); lost != 1 {
		t.Errorf("the key went missing %d times", lost)
	}
}

// This Redis's TTLs never run out, so every key outlives its expiry, as a hot one does under a sliding TTL.
func TestAKeyThatOutlivesItsExpiryIsDeletedOnce(t *testing.T) {
	for name, naming := range map[string]string{"from the wire": "", "by name": "  redis_key: 'product:{key}'\n"} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t)
			d.AllowExpire = true
			listen := d.freeAddress()
			yaml := d.cacheAside(&redis.Options{Addr: listen}, productKey) + naming +
				redisProxy(listen, miniredis.RunT(t).Addr()) + "faults: [{at: 1s, kind: expire, top: 1}]"
			d.run(verdict.NotJudged, yaml, "duration=2s", "traffic.shoppers.keys={ids: [7]}")
			if rebuilds := d.rec.Runs[0].Wire.Cache.Patterns[0].Rebuild.Count(); rebuilds != 2 {
				t.Errorf("the key was built %d times, with the first", rebuilds)
			}
		})
	}
}

func TestAnExpiryIsLabelledWithTheKeysThatItFound(t *testing.T) {
	for name, c := range map[string]struct{ naming, keys string }{
		"from the wire": {"", "top: 500"},
		"by name":       {"  redis_key: 'product:{key}'\n", "ids: [1, 2, 3, 4, 5, 6, 7]"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t)
			d.AllowExpire = true
			listen := d.freeAddress()
			yaml := d.cacheAside(&redis.Options{Addr: listen}, productKey) + c.naming +
				redisProxy(listen, miniredis.RunT(t).Addr()) + "faults: [{at: 1s, kind: expire, " + c.keys + "}]"
			d.run(verdict.NotJudged, yaml, "duration=2s", fiveKeys)
			if label := d.rec.Runs[0].Faults[0].Label; label != "5 keys expired" {
				t.Errorf("the label is %q", label)
			}
		})
	}
}
