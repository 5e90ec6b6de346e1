package target

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/units"
)

// Warmup loads the most popular products into Redis and the local caches when
// the service starts, while it already serves. Keys that are present cost no
// query, and the rest pass through mutex, db_limit and breaker like any miss.
type Warmup struct {
	Top         units.Count `yaml:"top" default:"10k" min:"1" max:"10M" scale:"true" doc:"How many of the most popular products."`
	Concurrency int         `yaml:"concurrency" default:"10" min:"1" max:"1024" scale:"true" doc:"Products loaded at once."`
}

// Warmed says what a warm-up did with the products it was given.
type Warmed struct {
	Loaded  int `json:"loaded"`
	Present int `json:"present"` // in Redis already
	Absent  int `json:"absent"`  // not in the database
	Failed  int `json:"failed"`
}

// warmAtStart begins a warm-up if the mitigation is on.
func (s *Service) warmAtStart() {
	if w, instances := s.on.Warmup, s.running(); w != nil && instances != nil {
		instances[0].spawn(func(ctx context.Context) { s.warm(ctx, s.top(w.Top)) })
	}
}

// top yields the n most popular products.
func (s *Service) top(n units.Count) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := ID(1); id <= min(ID(n), s.catalog.products); id++ {
			if !yield(id) {
				return
			}
		}
	}
}

// warm loads the products, and returns when all are done or ctx ends.
func (s *Service) warm(ctx context.Context, ids iter.Seq[ID]) (done Warmed) {
	var group errgroup.Group
	group.SetLimit(10)
	if w := s.config.possible().Warmup; w != nil {
		group.SetLimit(w.Concurrency)
	}
	var mu sync.Mutex
	for id := range ids {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			present, err := s.warmPatiently(inBackground(ctx), id)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, ErrNotFound):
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
	_ = group.Wait() // failures are counted, not returned
	return done
}

// warmPatiently backs off when it is refused, since requests need the database more.
func (s *Service) warmPatiently(ctx context.Context, id ID) (present bool, err error) {
	for wait := 20 * time.Millisecond; ; wait *= 2 {
		if present, err = s.warmOne(ctx, id); answered(err) || wait > time.Second || pause(ctx, wait) != nil {
			return present, err
		}
	}
}

func (s *Service) warmOne(ctx context.Context, id ID) (present bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	instances := s.running()
	if instances == nil {
		return false, ErrDown
	}
	p := instances[0].path.Load()
	e, err := p.cached(id)
	if present = err == nil; present {
		_, err = e.answer(id)
	} else if errors.Is(err, errMiss) {
		_, err = p.miss.Product(ctx, id)
	}
	for _, in := range instances {
		if p := in.path.Load(); err == nil && p.local != nil {
			_, err = p.read.Product(ctx, id)
		}
	}
	return present, err
}
