package cache

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/target/catalog"
)

func allMitigations(t tester) Mitigations {
	return configOf(t, `mitigations: {`+strings.Join(MitigationNames(), ": true, ")+`: true}`).Mitigations
}

// variations are settings that make a mitigation's rare paths common.
var variations = map[string][]string{
	"bloom":          {"true", "{shared: true}", "{false_positive: 30%}"},
	"null_cache":     {"true", "{ttl: 2ms}"},
	"fallback":       {"{snapshot: 50%}", "{placeholder: false}"},
	"local_cache":    {"true", "{size: 3, ttl: 5ms, refresh: 1ms}"},
	"hot_key_split":  {"{top: 2, copies: 2}"},
	"big_values":     {"{above: 200B}", "{above: 200B, mode: split}"},
	"early_refresh":  {"{beta: 100}"},
	"mutex":          {"{wait: 1ms, attempts: 3}", "{wait: 1ms, attempts: 3, ttl: 1ms, crashes: 1, stalls: 1}"},
	"db_concurrency": {"true", "{queries: 1}", "{workers: 0.1%}"},
	"db_limit":       {"true", "{rate: 100}"},
	"breaker":        {"{failures: 1, redis_cooldown: 1ms}"},
	"invalidation": {
		"true", "{strategy: double_delete, delay: 1ms}", "{strategy: retry, retry_every: 1ms}",
		"{strategy: lease}", "{strategy: lease_retry, retry_every: 1ms}", "{strategy: update_first}",
	},
}

func drawMitigations(t *rapid.T) (now, later string) {
	var when [3][]string // off, on, enabled later
	for _, name := range MitigationNames() {
		choices := variations[name]
		if choices == nil {
			choices = []string{"true"}
		}
		i := rapid.SampledFrom([]int{0, 1, 1, 2}).Draw(t, name)
		when[i] = append(when[i], name+": "+rapid.SampledFrom(choices).Draw(t, "settings"))
	}
	return "{" + strings.Join(when[1], ", ") + "}", "{" + strings.Join(when[2], ", ") + "}"
}

// A history is what a checker may know of one product.
type history struct {
	id           catalog.ID
	begun        atomic.Int64 // the version if every write that began was committed
	acknowledged atomic.Bool  // that it exists
}

func (h *history) write(r *fixture, instance int) {
	h.begun.Add(1)
	if p, err := r.write(instance, h.id); err == nil {
		h.acknowledged.Store(true)
		h.check(r, p)
	}
}

func (h *history) read(r *fixture, instance int) {
	exists := h.acknowledged.Load()
	switch p, err := r.read(instance, h.id); {
	case errors.Is(err, catalog.ErrNotFound) && exists:
		r.t.Errorf("product %d exists and was denied", h.id)
	case err == nil && !p.Placeholder:
		h.check(r, p)
	}
}

func (h *history) check(r *fixture, p catalog.Product) {
	if p.ID != h.id || p.Version < 1 || p.Version > h.begun.Load() || !r.catalog.Matches(p) {
		r.t.Errorf("product %d, at most version %d, was given as %.40q", h.id, h.begun.Load(), p.Body)
	}
}

// Run with RAPID_SEED and RAPID_CHECKS set to explore further.
func TestNoAnswerIsEverWrong(t *testing.T) {
	if os.Getenv("RAPID_SEED") == "" {
		must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		now, later := drawMitigations(t)
		instances := rapid.IntRange(1, 3).Draw(t, "instances")
		c := configOf(t, fmt.Sprintf(`{data: {products: 4}, database: {query_time: 1ms}, service: {instances: %d},
			cache: {ttl: %s}, mitigations: %s}`, instances, rapid.SampledFrom([]string{"1h", "3ms"}).Draw(t, "ttl"), now))
		c.Later = configOf(t, "mitigations: "+later).Mitigations
		r := startFixture(t, c)

		products := []*history{{id: 1}, {id: 4}, {id: absent}, {id: absent + 1}, {id: -1}}
		for _, h := range products[:2] {
			h.begun.Store(1)
			h.acknowledged.Store(true)
		}
		steps := strings.Fields("read read read write write wait wait outage flush expire age enable restart lose")
		// Requests overlap each other, and the faults that follow them.
		var requests sync.WaitGroup
		defer requests.Wait()
		for range 60 {
			h := rapid.SampledFrom(products).Draw(t, "product")
			instance := rapid.IntRange(0, instances-1).Draw(t, "instance")
			switch rapid.SampledFrom(steps).Draw(t, "step") {
			case "read":
				requests.Go(func() { h.read(r, instance) })
			case "write":
				requests.Go(func() { h.write(r, instance); h.read(r, (instance+1)%instances) })
			case "wait":
				requests.Wait()
			case "outage":
				r.down.Store(!r.down.Load())
			case "lose":
				must(t, r.LoseMessages(t.Context(), rapid.SampledFrom([]float64{0, 0.5, 1}).Draw(t, "share")))
			case "flush":
				r.redis.FlushAll()
			case "expire":
				_ = r.Expire(t.Context(), []catalog.ID{h.id}) // fails while Redis is down
			case "age":
				r.redis.FastForward(2 * time.Second)
			case "enable":
				if names := c.Later.Names(); names != nil {
					must(t, r.Enable(t.Context(), rapid.SampledFrom(names).Draw(t, "name")))
				}
			case "restart":
				must(t, r.Restart(t.Context(), 0))
			}
		}
		requests.Wait()
		r.down.Store(false)
		for _, h := range products {
			for instance := range instances {
				h.read(r, instance)
			}
		}
	})
}
