package cache

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// Warmup loads the most popular products into Redis and the local caches when
// the service starts, while it already serves. Keys that are present cost no
// query, and the rest pass through mutex, db_limit and breaker like any miss.
type Warmup struct {
	Top         units.Count `yaml:"top" default:"10k" min:"1" max:"10M" scale:"true" doc:"How many of the most popular products."`
	Concurrency int         `yaml:"concurrency" default:"10" min:"1" max:"1024" scale:"true" doc:"Products loaded at once."`
}

func (Warmup) configure(*store) {}

// prepare has one instance warm up for all, once: when it starts, or when the mitigation is enabled.
func (w Warmup) prepare(in *instance) installer {
	if !in.first {
		return nil
	}
	if c := in.group.config; !in.group.opened.Load() && c.Steady != nil && c.Mitigations.Warmup != nil {
		return nil // a service in a steady state started long ago
	}
	begin := sync.OnceFunc(func() {
		in.runInBackground(func(ctx context.Context) { in.group.WarmTop(ctx, w.Top) })
	})
	return func(p *path) { p.onServing = append(p.onServing, begin) }
}

// Warmed says what a warm-up did with the products it was given.
type Warmed struct {
	Loaded  int `json:"loaded"`
	Present int `json:"present"` // in Redis already
	Absent  int `json:"absent"`  // not in the database
	Failed  int `json:"failed"`
}

const (
	defaultWarmConcurrency = 10 // when the mitigation is off
	firstWarmBackoff       = 20 * time.Millisecond
	maxWarmBackoff         = time.Second
)

// WarmTop warms the n most popular products.
func (g *Group) WarmTop(ctx context.Context, n units.Count) Warmed {
	return g.Warm(ctx, g.catalog.Top(n))
}

// Warm loads the products, and returns when all are done or ctx ends. It works with the mitigation off too.
func (g *Group) Warm(ctx context.Context, ids iter.Seq[catalog.ID]) (done Warmed) {
	var loads errgroup.Group
	loads.SetLimit(defaultWarmConcurrency)
	if w := g.config.possible().Warmup; w != nil {
		loads.SetLimit(w.Concurrency)
	}
	var mu sync.Mutex
	for id := range ids {
		if ctx.Err() != nil {
			break
		}
		loads.Go(func() error {
			present, err := g.warmWithBackoff(asBackground(ctx), id)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, catalog.ErrNotFound):
				done.Absent++
			case err != nil:
				done.Failed++
			case present:
				done.Present++
			default:
				done.Loaded++
			}
			return nil
		})
	}
	_ = loads.Wait() // failures are counted, not returned
	return done
}

// warmWithBackoff waits longer each time that it is refused, since requests need the database more.
func (g *Group) warmWithBackoff(ctx context.Context, id catalog.ID) (present bool, err error) {
	for backoff := firstWarmBackoff; ; backoff *= 2 {
		present, err = g.warmOne(ctx, id)
		if catalog.Answered(err) || backoff > maxWarmBackoff {
			return present, err
		}
		if sleep(ctx, backoff) != nil {
			return present, err
		}
	}
}

// warmOne puts a product in Redis unless it is present there, and then in each local cache.
func (g *Group) warmOne(ctx context.Context, id catalog.ID) (present bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, g.config.Timeout)
	defer cancel()
	instances := g.running()
	if instances == nil {
		return false, ErrDown
	}
	p := instances[0].path.Load()
	e, err := p.cached(id)
	present = err == nil
	if present {
		_, err = e.answer(id)
	} else if errors.Is(err, errMiss) {
		_, err = p.miss(ctx, id)
	}
	for _, in := range instances {
		if p := in.path.Load(); err == nil && p.local != nil {
			_, err = p.read(ctx, id)
		}
	}
	return present, err
}
