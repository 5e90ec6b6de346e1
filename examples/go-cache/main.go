// Command go-cache serves a product page. All of its caching is the Once and Delete methods of go-redis/cache.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/go-redis/cache/v9"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

const requestTimeout = 5 * time.Second

const pageQuery = `
SELECT name, ARRAY(
	SELECT other.name
	FROM order_lines JOIN products AS other ON other.id = product_id
	WHERE product_id <> $1::bigint AND order_id IN (SELECT order_id FROM order_lines WHERE product_id = $1)
	GROUP BY other.name ORDER BY count(DISTINCT order_id) DESC LIMIT 10)
FROM products WHERE id = $1`

type page struct {
	Name       string   `json:"name"`
	AlsoBought []string `json:"also_bought"`
}

type shop struct {
	db    *pgxpool.Pool
	cache *cache.Cache
	ttl   time.Duration
}

func pageKey(id int64) string {
	return "product:" + strconv.FormatInt(id, 10)
}

func (s *shop) productPage(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		http.NotFound(w, r)
		return
	}

	// Other requests may be waiting for this one's result, so it goes on if its own client leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), requestTimeout)
	defer cancel()

	var found page
	err = s.cache.Once(&cache.Item{
		Ctx:   ctx,
		Key:   pageKey(id),
		Value: &found,
		TTL:   s.ttl,
		Do:    func(*cache.Item) (any, error) { return s.loadPage(ctx, id) },
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(found) // fails only if the client has left
	}
}

func (s *shop) loadPage(ctx context.Context, id int64) (page, error) {
	var p page
	err := s.db.QueryRow(ctx, pageQuery, id).Scan(&p.Name, &p.AlsoBought)
	return p, err
}

// renameProduct updates the row and then deletes the cached page, as cache-aside prescribes.
func (s *shop) renameProduct(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	name := r.FormValue("name")
	if name == "" {
		http.Error(w, "the form has no name", http.StatusBadRequest)
		return
	}

	// The delete must follow the update even if the client leaves between them.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), requestTimeout)
	defer cancel()

	updated, err := s.db.Exec(ctx, "UPDATE products SET name = $2 WHERE id = $1::bigint", id, name)
	if err == nil {
		err = s.cache.Delete(ctx, pageKey(id))
	}
	switch {
	case err != nil:
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	case updated.RowsAffected() == 0:
		http.NotFound(w, r)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	redisAddress := flag.String("redis", "127.0.0.1:6379", "the address of Redis")
	ttl := flag.Duration("ttl", time.Hour, "how long a page is cached")
	flag.Parse()

	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatalf("reading DATABASE_URL: %v", err)
	}
	client := redis.NewClient(&redis.Options{Addr: *redisAddress, Password: os.Getenv("REDIS_PASSWORD")})
	s := &shop{db: db, cache: cache.New(&cache.Options{Redis: client}), ttl: *ttl}

	http.HandleFunc("GET /products/{id}", s.productPage)
	http.HandleFunc("PUT /products/{id}", s.renameProduct)
	http.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	log.Fatal(http.ListenAndServe(*listen, nil))
}
