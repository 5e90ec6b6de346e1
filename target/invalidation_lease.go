package target

import (
	"crypto/rand"
	"time"
)

// leaseKey lies in the same Cluster slot as key, whether or not that has a
// hash tag of its own, so that one command can touch both.
func leaseKey(key string) string { return key + ":lease{" + key + "}" }

const (
	// Readers share the lease that exists, so none waits and any may fill.
	claimScript = `
redis.call('set', KEYS[1], ARGV[1], 'nx')
redis.call('pexpire', KEYS[1], ARGV[2])
return redis.call('get', KEYS[1])`

	leasedSetScript = `
if redis.call('get', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('set', KEYS[1], ARGV[2])
if ARGV[3] ~= '' then redis.call('pexpire', KEYS[1], ARGV[3]) end
return 1`
)

// lease closes the race between a fill and a write. A reader takes a token
// before it queries, and stores its answer only if the token is still there; a
// write's delete removes the token with the value.
func (p *path) lease(id ID) func(item) error {
	config := p.in.service.config
	ttl := milliseconds(config.Timeout + config.Database.QueryTime + time.Second)
	tokens := map[string]string{}
	for _, key := range p.cache.keys(id) {
		// With no token the script below stores nothing.
		tokens[key], _ = p.cache.redis.eval(claimScript, []string{leaseKey(key)}, rand.Text(), ttl)
	}
	return func(it item) error {
		var ttl string
		if it.ttl > 0 {
			ttl = milliseconds(it.ttl)
		}
		_, err := p.cache.redis.eval(leasedSetScript, []string{it.key, leaseKey(it.key)}, tokens[it.key], string(it.value), ttl)
		return err
	}
}
