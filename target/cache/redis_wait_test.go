package cache

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func TestOnlyAnsweredCommandsCountTheirWait(t *testing.T) {
	for result, want := range map[error]int64{nil: 3, redis.Nil: 3, io.EOF: 0} {
		synctest.Test(t, func(t *testing.T) {
			var counts counter.Set
			send := newWaitHook(&counts).ProcessPipelineHook(func(context.Context, []redis.Cmder) error {
				time.Sleep(time.Millisecond)
				return result
			})
			_ = send(t.Context(), make([]redis.Cmder, 3))
			if got := counts.Read(); got[record.RedisReplies] != want || got[record.RedisWaitTime] != 1000*want {
				t.Errorf("after %v: counted %v, want %d replies of 1 ms", result, got, want)
			}
		})
	}
}
