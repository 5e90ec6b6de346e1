// Package shop is a small product service on Redis and PostgreSQL. It is sound against the twelve failures that
// `cachedrill audit` looks for, and any of them can be planted in it.
//
// A read passes the filter of known IDs (shop.go), the cache (cache.go) and, on a miss, the database
// (database.go). Its price is then converted to other currencies (rates.go).
package shop

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"
)

// A Config says where the servers are, and which bugs to plant.
type Config struct {
	Redis    string // HOST:PORT, or a redis:// URL
	Database string // a postgres:// URL
	Bugs     Bugs
}

// A Shop is an http.Handler for GET and PUT /products/{id}, and GET /health.
type Shop struct {
	http.Handler
	bugs Bugs

	db    *database
	redis *redis.Client
	// A fill holds a connection while its query runs. Fills have a pool of their own, so that a slow database
	// cannot take the connections of cached reads.
	fills   *redis.Client
	flights singleflight.Group
	workers chan struct{} // only with DBSlow

	// loaded is closed once knownIDs and rates are set. They never change afterwards.
	loaded chan struct{}
	// knownIDs holds every ID that was ever given out, so like a Bloom filter it lets deleted products through.
	// This shop adds no products. One that does must add them here too.
	knownIDs map[int64]bool
	rates    map[string]float64

	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

const (
	retryPause  = 100 * time.Millisecond
	workerCount = 100
)

// New returns a shop at once. The servers need not be up yet: requests wait until they are.
func New(config Config) (*Shop, error) {
	options, err := redisOptions(config.Redis, config.Bugs)
	if err != nil {
		return nil, fmt.Errorf("reading the address of Redis: %w", err)
	}
	db, err := openDatabase(config.Database, config.Bugs)
	if err != nil {
		return nil, fmt.Errorf("reading the address of the database: %w", err)
	}
	fillOptions := *options // a client keeps its options, and changes them
	s := &Shop{
		bugs:    config.Bugs,
		db:      db,
		redis:   redis.NewClient(options),
		fills:   redis.NewClient(&fillOptions),
		workers: make(chan struct{}, workerCount),
		loaded:  make(chan struct{}),
	}
	s.Handler = s.routes()
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.retryInBackground("starting", s.load)
	return s, nil
}

// Close stops the background work and closes the connections. Call it after the last request.
func (s *Shop) Close() error {
	s.stop()
	s.background.Wait()
	s.db.pool.Close()
	return errors.Join(s.redis.Close(), s.fills.Close())
}

// load reads what the shop needs before it can serve.
func (s *Shop) load(ctx context.Context) error {
	var err error
	s.knownIDs, err = s.db.productIDs(ctx)
	if err != nil {
		return fmt.Errorf("reading the products' IDs: %w", err)
	}
	s.rates, err = s.loadRates(ctx)
	if err != nil {
		return fmt.Errorf("loading the exchange rates: %w", err)
	}
	close(s.loaded)
	return nil
}

// mayExist is false for an ID that no product has ever had.
func (s *Shop) mayExist(id int64) bool {
	return s.bugs.Has(AbsentRandom) || s.knownIDs[id]
}

// retryInBackground repeats a step until it succeeds or the shop is closed. It logs the first failure.
func (s *Shop) retryInBackground(doing string, step func(context.Context) error) {
	s.background.Go(func() {
		err := step(s.lifetime)
		if err != nil {
			log.Printf("%s: %v; retrying", doing, err)
		}
		for err != nil {
			select {
			case <-s.lifetime.Done():
				return
			case <-time.After(retryPause):
				err = step(s.lifetime)
			}
		}
	})
}
