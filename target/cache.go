package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// cache is the products in Redis. Its fields below ttl are what a cacheRule may change.
type cache struct {
	redis  redisClient
	prefix string
	ttl    time.Duration

	// nullTTL is how long "no such product" is kept; 0 means not at all.
	nullTTL time.Duration
	// keepExpired keeps products in Redis, and serves them, past their expiry.
	keepExpired bool
	// stretch turns a TTL and a number in [0, 1) into the TTL that is used.
	stretch func(ttl time.Duration, chance float64) time.Duration
	// copies lists the suffixes of the keys that hold a product, if it has several.
	copies func(ID) []string
	// pack changes the form of an entry, and may move its body to other keys.
	pack func(id ID, e entry) (entry, []item)
}

// errMiss says that Redis answered, and holds nothing usable.
var errMiss = errors.New("not in Redis")

func newCache(client redisClient, prefix string, ttl time.Duration, m Mitigations) *cache {
	c := &cache{
		redis: client, prefix: prefix, ttl: ttl,
		stretch: func(ttl time.Duration, _ float64) time.Duration { return ttl },
		copies:  func(ID) []string { return nil },
		pack:    func(_ ID, e entry) (entry, []item) { return e, nil },
	}
	for _, rule := range those[cacheRule](m) {
		rule.shape(c)
	}
	return c
}

// key names things app:module:key.
func (c *cache) key(module string, id ID) string {
	var digits [20]byte
	return c.prefix + module + ":" + string(strconv.AppendInt(digits[:0], int64(id), 10))
}

// keys lists every key that holds a product.
func (c *cache) keys(id ID) []string {
	key, suffixes := c.key("product", id), c.copies(id)
	if suffixes == nil {
		return []string{key}
	}
	keys := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		keys[i] = key + suffix
	}
	return keys
}

// anyKey returns one of the keys that hold a product.
func (c *cache) anyKey(id ID, luck *dice) string {
	key := c.key("product", id)
	if suffixes := c.copies(id); suffixes != nil {
		key += suffixes[int(luck.roll()*float64(len(suffixes)))]
	}
	return key
}

// open turns the reply to a GET of a product into a plain or null entry,
// errMiss, or why Redis did not answer.
func (c *cache) open(id ID, reply *redis.StringCmd) (entry, error) {
	e, err := entryIn(reply)
	switch {
	case err != nil:
		return entry{}, err
	case !c.outlives(e) && e.expired():
		return entry{}, errMiss
	case e.form == formPlain || e.form == formNull:
		return e, nil
	}
	return c.unpack(id, e)
}

func entryIn(reply *redis.StringCmd) (entry, error) {
	value, err := reply.Bytes()
	if err != nil && !errors.Is(err, redis.Nil) {
		return entry{}, err
	}
	e, ok := decodeEntry(value)
	if !ok {
		return entry{}, errMiss
	}
	return e, nil
}

// outlives reports whether e stays in Redis past its expiry. A null marker
// never does: a scraper would fill Redis with them for good.
func (c *cache) outlives(e entry) bool { return c.keepExpired && e.form != formNull }

// entryOf makes the entry of a product read at the given time.
func (c *cache) entryOf(p Product, at time.Time, chance float64) entry {
	return entry{form: formPlain, expires: at.Add(c.stretch(c.ttl, chance)), version: p.Version, body: p.Body}
}

// items returns what to store for an entry: first its parts, if it is split,
// then the entry under each of the product's keys.
func (c *cache) items(id ID, e entry) (parts, copies []item) {
	ttl := c.redis.backstopTTL
	if !c.outlives(e) {
		ttl = max(time.Until(e.expires), time.Millisecond)
	}
	e, parts = c.pack(id, e)
	for i := range parts {
		parts[i].ttl = ttl
	}
	value := e.encode()
	for _, key := range c.keys(id) {
		copies = append(copies, item{key, value, ttl})
	}
	return parts, copies
}

// put stores an entry, using set for the product's own keys.
func (c *cache) put(id ID, e entry, set func(item) error) error {
	parts, copies := c.items(id, e)
	for _, part := range parts {
		if err := c.redis.set(part); err != nil {
			return err
		}
	}
	var err error
	for _, it := range copies {
		err = errors.Join(err, set(it)) // one dead shard must not keep the others empty
	}
	return err
}

// remove deletes a product and any lease on it. It goes past the breaker: a
// delete that is skipped while Redis is up leaves a stale value.
func (c *cache) remove(id ID) error {
	var err error
	for _, key := range c.keys(id) {
		err = errors.Join(err, c.redis.unguarded().do(key, redis.NewIntCmd(context.Background(), "del", key, leaseKey(key))))
	}
	return err
}

// expireScript blanks the expiry that a value carries and, if asked, has Redis expire it too.
const expireScript = `
if redis.call('exists', KEYS[1]) == 0 then return 0 end
redis.call('setrange', KEYS[1], ARGV[1], ARGV[2])
if ARGV[3] == '0' then redis.call('pexpire', KEYS[1], 1) end
return 1`

// expire makes the products fall due now.
func (c *cache) expire(ctx context.Context, ids []ID) error {
	const atOnce = 200 // so that reads get their turn in between
	for batch := range slices.Chunk(ids, atOnce) {
		pipe := c.redis.all.Pipeline()
		for _, id := range batch {
			for _, key := range c.keys(id) {
				pipe.Eval(ctx, expireScript, []string{key}, expiresAt, make([]byte, costAt-expiresAt), c.keepExpired)
			}
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("expire keys in Redis: %w", err)
		}
	}
	return nil
}
