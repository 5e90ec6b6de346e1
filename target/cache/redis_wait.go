package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// A waitHook counts how long commands wait for Redis, at the cost of two clock readings for each batch.
//
// A batch already holds a connection, so its wait is for Redis alone. A single command would wait for the
// pool as well, and a small pool would pass for a slow Redis. So with pipelining off, nothing is counted.
type waitHook struct {
	replies, micros *atomic.Int64
}

func newWaitHook(counts *counter.Set) waitHook {
	return waitHook{replies: counts.Of(record.RedisReplies), micros: counts.Of(record.RedisWaitTime)}
}

func (waitHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (waitHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h waitHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		began := time.Now()
		err := next(ctx, cmds)
		// A miss and a refusal are replies too.
		if _, isReply := errors.AsType[redis.Error](err); err == nil || isReply {
			replies := int64(len(cmds))
			h.replies.Add(replies)
			h.micros.Add(replies * time.Since(began).Microseconds())
		}
		return err
	}
}
