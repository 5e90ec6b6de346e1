package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"
)

const (
	catalogueSize = 1000
	pageSize      = 20 // a product and those related to it
	cartSize      = 3
	ttl           = time.Hour
	queryTime     = 20 * time.Millisecond // of the database, which is modelled
	taxCallTime   = 10 * time.Millisecond
)

// A shop serves products from Redis, and refills it from its database.
type shop struct {
	build   string
	cache   *redis.Client
	refills singleflight.Group
	queries atomic.Int64
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		s.serveProducts(w, r, pageSize)
	})
	mux.HandleFunc("GET /cart/{id}", func(w http.ResponseWriter, r *http.Request) {
		if s.build == slowCart {
			time.Sleep(taxCallTime)
		}
		s.serveProducts(w, r, cartSize)
	})
	if s.build != lostRoute {
		mux.HandleFunc("GET /prices/{id}", func(w http.ResponseWriter, r *http.Request) {
			s.serveProducts(w, r, 1)
		})
	}
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "# TYPE shop_queries_total counter\nshop_queries_total %d\n", s.queries.Load())
	})
	return mux
}

// serveProducts answers with count products, starting at the one in the path.
func (s *shop) serveProducts(w http.ResponseWriter, r *http.Request, count int) {
	first, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || first < 1 || first > catalogueSize {
		http.NotFound(w, r)
		return
	}
	ids := make([]int, count)
	for i := range ids {
		ids[i] = (first-1+i)%catalogueSize + 1
	}
	products, err := s.lookUp(r.Context(), ids)
	if err != nil {
		http.Error(w, "the cache failed", http.StatusServiceUnavailable)
		return
	}
	for i, id := range ids {
		if products[i] == "" {
			products[i] = s.refill(r.Context(), id)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "[%s]\n", strings.Join(products, ","))
}

// lookUp gives each product's cached JSON, or "" for a miss.
func (s *shop) lookUp(ctx context.Context, ids []int) ([]string, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = cacheKey(id)
	}
	products := make([]string, len(ids))
	if s.build == manyGets {
		for i, key := range keys {
			product, err := s.cache.Get(ctx, key).Result()
			if err != nil && !errors.Is(err, redis.Nil) {
				return nil, err
			}
			products[i] = product
		}
		return products, nil
	}
	values, err := s.cache.MGet(ctx, keys...).Result()
	for i, value := range values {
		products[i], _ = value.(string)
	}
	return products, err
}

// refill reads a product from the database and caches it. Requests that miss
// the same product at once share one query.
func (s *shop) refill(ctx context.Context, id int) string {
	if s.build == noSingleflight {
		return s.query(ctx, id)
	}
	shared, _, _ := s.refills.Do(cacheKey(id), func() (any, error) { return s.query(ctx, id), nil })
	product, _ := shared.(string)
	return product
}

func (s *shop) query(ctx context.Context, id int) string {
	s.queries.Add(1)
	time.Sleep(queryTime)
	product := productJSON(id)
	// The fill outlives a client that hangs up. If it fails, the next miss tries again.
	s.cache.Set(context.WithoutCancel(ctx), cacheKey(id), product, ttl)
	return product
}

func (s *shop) warmUp(ctx context.Context) error {
	pipeline := s.cache.Pipeline()
	for id := 1; id <= catalogueSize; id++ {
		pipeline.Set(ctx, cacheKey(id), productJSON(id), ttl)
	}
	_, err := pipeline.Exec(ctx)
	return err
}

func cacheKey(id int) string { return "product:" + strconv.Itoa(id) }

func productJSON(id int) string {
	return fmt.Sprintf(`{"id":%d,"name":"Product %d","cents":%d}`, id, id, 100+id)
}
