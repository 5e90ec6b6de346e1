package cache

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// A store keeps entries in Redis. By default a product is one plain value under one key, with one TTL.
type store struct {
	redis  redisClient
	prefix string
	ttl    time.Duration
	// backstopTTL is for keys that are meant to stay. With 0 they stay for good.
	backstopTTL time.Duration

	// Mitigations may change the rest.

	// keepExpired keeps products in Redis, and serves them, past their expiry.
	keepExpired bool
	// jitter turns a TTL and a number in [0, 1) into the TTL that is used.
	jitter func(ttl time.Duration, random float64) time.Duration
	// keySuffixes has one element for each key that holds a copy of the product.
	keySuffixes func(catalog.ID) []string
	// deleteCommand makes the command that deletes one of a product's keys.
	deleteCommand func(key string) redis.Cmder
	// encode may change the form of an entry, and move its body to other keys.
	encode func(id catalog.ID, e entry) (entry, []keyValue)
	// decoders read the entries that are not plain. A form with no decoder is a miss.
	decoders map[form]func(id catalog.ID, e entry) (entry, error)
}

// errMiss says that Redis answered, and holds nothing usable.
var errMiss = errors.New("not in Redis")

// oneKey is the suffixes of a product that has no copies.
var oneKey = []string{""}

func newStore(client redisClient, c Config, on Mitigations) *store {
	s := &store{
		redis: client, prefix: c.prefix(), ttl: c.TTL, backstopTTL: c.BackstopTTL,
		jitter:        func(ttl time.Duration, _ float64) time.Duration { return ttl },
		keySuffixes:   func(catalog.ID) []string { return oneKey },
		deleteCommand: func(key string) redis.Cmder { return redis.NewIntCmd(context.Background(), "del", key) },
		encode:        func(_ catalog.ID, e entry) (entry, []keyValue) { return e, nil },
		decoders:      map[form]func(catalog.ID, entry) (entry, error){},
	}
	for _, m := range on.enabled() {
		m.configure(s)
	}
	return s
}

func (c Config) prefix() string {
	return strings.TrimSuffix(cmp.Or(c.KeyPrefix, "cachedrill"), ":") + ":"
}

// key names things app:module:id, and then the suffix. It allocates once.
func (s *store) key(module string, id catalog.ID, suffix string) string {
	var digits [20]byte
	return s.prefix + module + ":" + string(strconv.AppendInt(digits[:0], int64(id), 10)) + suffix
}

// keys lists every key that holds a product.
func (s *store) keys(id catalog.ID) (keys []string) {
	for _, suffix := range s.keySuffixes(id) {
		keys = append(keys, s.key("product", id, suffix))
	}
	return keys
}

// get reads one of a product's keys. It returns a plain or null entry, errMiss, or why Redis did not answer.
func (s *store) get(id catalog.ID, rng *splitmix.Rand) (entry, error) {
	suffixes, pick := s.keySuffixes(id), 0
	if len(suffixes) > 1 {
		pick = int(rng.Float64() * float64(len(suffixes)))
	}
	e, err := s.getKey(s.key("product", id, suffixes[pick]))
	switch {
	case err != nil:
		return entry{}, err
	case !s.keepsPastExpiry(e) && e.expired():
		return entry{}, errMiss
	case e.form == formPlain:
		return e, nil
	}
	if decode, known := s.decoders[e.form]; known {
		return decode(id, e)
	}
	return entry{}, errMiss
}

// getKey returns the entry under a key as it is stored.
func (s *store) getKey(key string) (entry, error) {
	cmd := redis.NewStringCmd(context.Background(), "get", key)
	if err := s.redis.do(key, cmd); err != nil && !errors.Is(err, redis.Nil) {
		return entry{}, err
	}
	value, _ := cmd.Bytes() // empty if there is no such key
	return unmarshalEntry(value)
}

// keepsPastExpiry reports whether e stays in Redis past its expiry. Only a
// product can: a scraper would fill Redis with null markers for good.
func (s *store) keepsPastExpiry(e entry) bool { return s.keepExpired && e.isProduct() }

// newEntry makes the entry of a product that was read at the given time, from a number in [0, 1).
func (s *store) newEntry(p catalog.Product, read time.Time, random float64) entry {
	return entry{form: formPlain, expires: read.Add(s.jitter(s.ttl, random)), version: p.Version, body: p.Body}
}

// values returns what to store for an entry: its parts, if encode made any,
// and the entry itself under each of the product's keys.
func (s *store) values(id catalog.ID, e entry) (parts, copies []keyValue) {
	ttl := s.backstopTTL
	if !s.keepsPastExpiry(e) {
		ttl = max(time.Until(e.expires), time.Millisecond)
	}
	e, parts = s.encode(id, e)
	for i := range parts {
		parts[i].ttl = ttl
	}
	value := e.marshal()
	for _, key := range s.keys(id) {
		copies = append(copies, keyValue{key, value, ttl})
	}
	return parts, copies
}

// put stores an entry, using set for the product's own keys. Its parts go first, so that readers find them.
func (s *store) put(id catalog.ID, e entry, set func(keyValue) error) (err error) {
	parts, copies := s.values(id, e)
	for _, part := range parts {
		if err := s.redis.set(part); err != nil {
			return err
		}
	}
	for _, kv := range copies {
		err = errors.Join(err, set(kv)) // one dead shard must not keep the others empty
	}
	return err
}

// delete removes a product. It goes past the client's guard, since a delete
// that is skipped while Redis is up leaves a stale value.
func (s *store) delete(id catalog.ID) (err error) {
	unguarded := s.redis
	unguarded.guard = nil
	for _, key := range s.keys(id) {
		err = errors.Join(err, unguarded.do(key, s.deleteCommand(key)))
	}
	return err
}
