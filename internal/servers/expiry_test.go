package servers

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

func TestAWholeBatchExpiresUnderLoad(t *testing.T) {
	r := newRedis(t, spec.Embedded, "")
	client := connect(t, r.Endpoint())
	fill(t, client, 10_000)
	defer load(client, time.Minute)()
	pipe, due := client.Pipeline(), time.Now().Add(100*time.Millisecond)
	for i := range 9_000 {
		pipe.PExpireAt(t.Context(), key(i), due)
	}
	must(pipe.Exec(t.Context()))
	eventually(t, "the batch has expired", func() bool {
		return r.Stats(t.Context()).Counts[record.RedisExpired] == 9_000
	})
	if left := client.DBSize(t.Context()).Val(); left != 1_000 {
		t.Errorf("%d keys are left, want 1000", left)
	}
}

func TestEmbeddedKeysExpireInEveryDatabase(t *testing.T) {
	r := newRedis(t, spec.Embedded, "")
	client := connect(t, endpoint.Redis{URL: r.Endpoint().URL + "/3"})
	check(t, client.Set(t.Context(), "brief", 1, 10*time.Millisecond).Err())
	eventually(t, "the key has expired", func() bool {
		return errors.Is(client.Get(t.Context(), "brief").Err(), redis.Nil)
	})
}

func TestACommandThatTheEmbeddedRedisLacksIsReported(t *testing.T) {
	r := newRedis(t, spec.Embedded, "")
	client := connect(t, r.Endpoint())
	wantError(t, client.ConfigGet(t.Context(), "timeout").Err(), "unknown command")
	check(t, r.Err())
	wantError(t, client.Do(t.Context(), "bf.exists", "filter", 1).Err(), "unknown command")
	wantError(t, r.Err(), "sent BF.EXISTS, which the embedded Redis lacks")
}

// The real server runs the same test, to show that the imitation is right.
func TestTTLsElapse(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r, ctx := newRedis(t, mode, ""), t.Context()
		client := connect(t, r.Endpoint())
		const life = 900 * time.Millisecond
		began := time.Now()
		// One transaction, so that no key can expire before its last command.
		must(client.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.Set(ctx, "px", "EX", life)
			p.SetEx(ctx, "setex", 1, time.Second)
			p.Do(ctx, "set", "pxat", 1, "pxat", began.Add(life).UnixMilli())
			p.Set(ctx, "shortened", 1, time.Hour)
			p.PExpire(ctx, "shortened", life)
			p.Set(ctx, "expireat", 1, 0)
			p.ExpireAt(ctx, "expireat", began.Add(2*time.Second))
			p.SetNX(ctx, "lock", 1, life)
			p.SetNX(ctx, "lock", 2, time.Hour)

			p.Set(ctx, "lengthened", 1, life)
			p.Set(ctx, "lengthened", 1, time.Hour)
			p.Set(ctx, "persisted", 1, life)
			p.Set(ctx, "persisted", 1, 0)
			return nil
		}))
		check(t, client.Eval(ctx, "return redis.call('SET', KEYS[1], 1, 'PX', 900)", []string{"script"}).Err())

		doomed := []string{"px", "setex", "pxat", "shortened", "expireat", "lock", "script"}
		eventually(t, "a key expires", func() bool { return client.Exists(ctx, doomed...).Val() < int64(len(doomed)) })
		if time.Since(began) < life-time.Millisecond {
			t.Errorf("a key expired after only %s", time.Since(began))
		}
		eventually(t, "all have expired and are counted", func() bool {
			return client.Exists(ctx, doomed...).Val() == 0 &&
				reading(t, r.Stats).Counts[record.RedisExpired] == int64(len(doomed))
		})
		if left := client.PTTL(ctx, "lengthened").Val(); left > time.Hour-life/2 || left < time.Hour-time.Minute {
			t.Errorf("an hour's TTL has %s left", left)
		}
		if never, gone := client.TTL(ctx, "persisted").Val(), client.TTL(ctx, "px").Val(); never != -1 || gone != -2 {
			t.Errorf("TTLs are %d and %d, want -1 and -2", never, gone)
		}
	}, spec.Embedded, spec.Local)
}
