package target

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// A lock in Redis lets one instance rebuild a product.
type lock struct {
	redis      *redisClient
	key, token string
}

var errLocked = errors.New("another request is rebuilding the product")

// lock takes a product's lock and sets its TTL in one command; with two, a
// holder that died between them would leave it locked for good.
func (c *cache) lock(id ID, ttl time.Duration) (lock, error) {
	l := lock{&c.redis, c.key("lock", id), rand.Text()}
	err := c.redis.do(l.key, redis.NewStatusCmd(context.Background(), "set", l.key, l.token, "nx", "px", milliseconds(ttl)))
	if errors.Is(err, redis.Nil) {
		err = errLocked
	}
	return l, err
}

// unlockScript compares and deletes in one step. Between a GET and a DEL the
// lock could expire and pass to another holder, whose lock the DEL would remove.
const unlockScript = `if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0`

func (l lock) release() {
	_, _ = l.redis.eval(unlockScript, []string{l.key}, l.token) // failing that, its TTL frees it
}
