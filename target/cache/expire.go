package cache

import (
	"context"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// expireScript blanks the expiry that a value carries and, unless expired values are kept, has Redis expire it too.
const expireScript = `
if redis.call('exists', KEYS[1]) == 0 then return 0 end
redis.call('setrange', KEYS[1], ARGV[1], ARGV[2])
if ARGV[3] == '0' then redis.call('pexpire', KEYS[1], 1) end
return 1`

// Expire acts as if the products' TTLs in Redis ran out now. Local copies stay.
func (g *Group) Expire(ctx context.Context, ids []catalog.ID) error {
	instances := g.running()
	if instances == nil {
		return ErrDown
	}
	s := instances[0].path.Load().store
	blank := make([]byte, rebuildTimeOffset-expiresOffset)
	const batchSize = 200 // so that reads get their turn in between
	for batch := range slices.Chunk(ids, batchSize) {
		pipe := s.redis.universal.Pipeline()
		for _, id := range batch {
			for _, key := range s.keys(id) {
				pipe.Eval(ctx, expireScript, []string{key}, expiresOffset, blank, s.keepExpired)
			}
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("expire keys in Redis: %w", err)
		}
	}
	return nil
}
