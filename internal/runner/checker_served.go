package runner

import (
	"context"
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

// askLimit is how long a served service has to say how many writes it has had.
const askLimit = 250 * time.Millisecond

// servedChecker checks the answers of the `cachedrill serve` at base.
//
// Earlier runs and other shards may have written to it, and then any version of
// any valid ID may be right. But if it has had no write when the run starts, and
// no other shard will send one, every write is known, as on our own service.
func servedChecker(st *stage, s *scenarios.Scenario, v scenarios.Variant, shard record.Shard, base string) *checker {
	c := newChecker(v.Data, true, st.generator.Now)
	if shard.Count > 1 && writes(s) {
		return c
	}
	client := target.NewClient(base)
	st.onClose(client.Close)
	writesSoFar := func(ctx context.Context) (int64, bool) {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		stats, err := client.Stats(ctx)
		n, counted := stats.Counts[record.DBWrites]
		return n, err == nil && counted
	}
	st.lead = askLimit
	st.arm = func(ctx context.Context, _ time.Time) error {
		if n, known := writesSoFar(ctx); known && n == 0 {
			c.follow(st.generator)
		}
		return nil
	}
	st.finalChecks = append(st.finalChecks, func() error {
		if !c.sawUnwritten.Load() {
			return nil
		}
		if n, known := writesSoFar(context.Background()); !known || n > c.totalSent.Load() {
			return errors.New("the service gave versions that this run did not write, and something else may have " +
				"written to it, so its answers cannot be checked")
		}
		return nil
	})
	return c
}
