// Shop is a small cached service on which to try the regression gate. The
// variable BUILD picks the sound build, or one with a single regression.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// The builds.
const (
	sound          = "sound"
	noSingleflight = "no-singleflight" // every request for an expired product queries the database
	manyGets       = "many-gets"       // a page sends 20 GETs in place of one MGET
	slowCart       = "slow-cart"       // the cart waits for another service
	lostRoute      = "lost-route"      // nothing handles /prices
)

func main() {
	builds := []string{sound, noSingleflight, manyGets, slowCart, lostRoute}
	build := cmp.Or(os.Getenv("BUILD"), sound)
	listen := flag.String("listen", "127.0.0.1:18480", "the address to serve on")
	redisAddress := flag.String("redis", "", "the address of a throwaway Redis, which is written to")
	flag.Parse()
	if !slices.Contains(builds, build) {
		log.Fatalf("BUILD is one of %q, not %q", builds, build)
	}
	if *redisAddress == "" {
		log.Fatal("-redis is required")
	}

	s := &shop{build: build, cache: redis.NewClient(&redis.Options{Addr: *redisAddress})}
	if err := s.warmUp(context.Background()); err != nil {
		log.Fatalf("warming up the cache: %v", err)
	}
	server := &http.Server{Addr: *listen, Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
