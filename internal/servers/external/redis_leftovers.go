package external

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
)

var (
	leaseName = regexp.MustCompile(`^` + keyNamespace + `claim:(` + tagPattern + `)$`)
	// legacyName matches the keys of versions that stored no lease, except those
	// of the mitigations' locks, which expire within minutes.
	legacyName = regexp.MustCompile(
		`^` + keyNamespace + `(` + legacyTagPattern + `):(product:\d+(:\{\d+\})?|part:\d+:\d+|bloom:\d+x\d+:\d+)$`)
)

// RemoveLeftovers removes the keys of commands that were killed, and returns their tags.
func (r *Redis) RemoveLeftovers(ctx context.Context) ([]Tag, error) {
	removed, err := r.removeLeftovers(ctx)
	if err != nil {
		err = fmt.Errorf("removing what killed runs left in your Redis: %w", err)
	}
	return removed, endpoint.HidePasswords(err, r.url)
}

func (r *Redis) removeLeftovers(ctx context.Context) (removed []Tag, err error) {
	var mu sync.Mutex
	leased, legacy := map[Tag]bool{}, map[Tag]bool{}
	err = r.scan(ctx, keyNamespace, func(_ *redis.Client, keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			if match := leaseName.FindStringSubmatch(key); match != nil {
				leased[Tag(match[1])] = true
			} else if match := legacyName.FindStringSubmatch(key); match != nil {
				legacy[Tag(match[1])] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for tag := range leased {
		dead, err := isAbandoned(ctx, func() (lease, error) { return r.readLease(ctx, tag) })
		if err != nil {
			return removed, err
		}
		if !dead {
			continue
		}
		if err := r.removeLeased(ctx, tag); err != nil {
			return removed, err
		}
		removed = append(removed, tag)
	}
	if len(legacy) == 0 || r.legacyRunMayBeGoing(ctx) {
		return removed, nil
	}
	for tag := range legacy {
		found, err := r.removeLegacyKeys(ctx, tag)
		if err != nil {
			return removed, err
		}
		if found {
			removed = append(removed, tag)
		}
	}
	return removed, nil
}

// legacyRunMayBeGoing is false only if no version that stores no lease is
// running against this Redis. From before its first write to its end, such a run
// holds a direct connection to each node whose last command is INFO or SCAN.
func (r *Redis) legacyRunMayBeGoing(ctx context.Context) bool {
	// Our own connections would look the same, so each sends something else.
	for _, node := range r.dataNodes {
		_ = node.Ping(ctx).Err() // if it fails, we take ourselves for such a run
	}
	var going atomic.Bool
	err := r.forEachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		clients, err := node.ClientList(ctx).Result()
		for line := range strings.Lines(clients) {
			unnamed := strings.Contains(line, " name= ")
			if unnamed && (strings.Contains(line, " cmd=info") || strings.Contains(line, " cmd=scan")) {
				going.Store(true)
			}
		}
		return err
	})
	return err != nil || going.Load()
}

// removeLegacyKeys removes the tag's keys that have both our name and our contents.
func (r *Redis) removeLegacyKeys(ctx context.Context, tag Tag) (bool, error) {
	var found atomic.Bool
	err := r.scan(ctx, tag.KeyPrefix(), func(node *redis.Client, keys []string) error {
		pipe := node.Pipeline()
		starts := map[string]*redis.StringCmd{}
		for _, key := range keys {
			if legacyName.MatchString(key) {
				starts[key] = pipe.GetRange(ctx, key, 0, 2)
			}
		}
		_, _ = pipe.Exec(ctx) // a key that cannot be read is left
		for key, start := range starts {
			if isLegacyValue(key, start.Val()) {
				pipe.Unlink(ctx, key)
				found.Store(true)
			}
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	return found.Load(), err
}

// isLegacyValue knows a Bloom filter by its mark, and an entry by its form and
// the two zero bytes that start its expiry.
func isLegacyValue(key, start string) bool {
	if strings.Contains(key, ":bloom:") {
		return strings.HasPrefix(start, "\xff")
	}
	const forms = "pncs"
	form, isEntry := strings.CutSuffix(start, "\x00\x00")
	return isEntry && len(form) == 1 && strings.Contains(forms, form)
}
