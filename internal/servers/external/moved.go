package external

import (
	"context"
	"time"
)

// Claim is AcquireLease, until its users have followed.
func (r *Redis) Claim(ctx context.Context, tag Tag, longestTTL time.Duration, mayLoseData bool) error {
	return r.AcquireLease(ctx, tag, longestTTL, mayLoseData)
}
