package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// Mutex lets one request across all instances rebuild a key, under a lock in Redis. The others wait and
// reread, a bounded number of times. Without Redis there is no lock, and it lets one request in each
// instance through.
//
// The race: between a request's miss and its taking the lock, an earlier holder may have filled the key and
// unlocked. So the holder looks in the cache again before it queries. The lock's own two races are closed
// in store.lock, below.
type Mutex struct {
	TTL      time.Duration `yaml:"ttl" default:"1s" min:"1ms" max:"10m" doc:"How long the lock outlasts a holder that died; 3-5 times a rebuild."`
	Wait     time.Duration `yaml:"wait" default:"50ms" min:"1ms" max:"1m" doc:"How long a loser waits before it rereads."`
	Attempts int           `yaml:"attempts" default:"40" min:"1" max:"10000" doc:"How often a loser waits before it fails, if its deadline has not come first."`
}

func (Mutex) configure(*store) {}

func (m Mutex) prepare(in *instance) installer {
	withoutRedis := newFlightGroup(in)
	return func(p *path) {
		p.missLayers.add(mutexLayer{m, p, p.counter(record.LockWaits)}.read)
		p.outageLayers.add(withoutRedis.do)
	}
}

type mutexLayer struct {
	Mutex
	path  *path
	waits *atomic.Int64 // requests that found the lock taken
}

func (m mutexLayer) read(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	for attempt := range m.Attempts {
		unlock, err := m.path.lock(id, m.TTL)
		if err == nil {
			defer unlock()
			return m.rebuild(ctx, id, next)
		}
		if !errors.Is(err, errLocked) {
			return m.path.outage(ctx, id)
		}
		if attempt == 0 {
			countRequest(ctx, m.waits)
		}
		if err := sleep(ctx, m.Wait); err != nil {
			return catalog.Product{}, err
		}
		if e, err := m.path.cached(id); err == nil {
			return e.answer(id) // a null marker is an answer too
		}
	}
	return catalog.Product{}, errLocked
}

// rebuild runs under the lock.
func (m mutexLayer) rebuild(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	if e, err := m.path.cached(id); err == nil {
		return e.answer(id)
	}
	return next(ctx, id)
}

var errLocked = errors.New("another request is rebuilding the product")

// unlockScript compares and deletes in one step. Between a GET and a DEL the
// lock could expire and pass to another holder, whose lock the DEL would remove.
const unlockScript = `if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0`

// lock takes a product's rebuild lock, or returns errLocked. It sets the TTL in the same command; with
// SETNX and then EXPIRE, a holder that died between the two would leave the product locked for good.
func (s *store) lock(id catalog.ID, ttl time.Duration) (unlock func(), err error) {
	key, token := s.key("lock", id, ""), rand.Text()
	err = s.redis.do(key, redis.NewStatusCmd(context.Background(), "set", key, token, "nx", "px", milliseconds(ttl)))
	if errors.Is(err, redis.Nil) {
		err = errLocked
	}
	// If unlocking fails, the TTL frees the lock.
	return func() { _, _ = s.redis.eval(unlockScript, []string{key}, token) }, err
}
