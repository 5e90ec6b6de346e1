package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Block runs KEYS * on a node, which serves nobody else meanwhile: once, or
// again and again for as long as the step's `for`.
type Block struct {
	Every time.Duration `yaml:"every" max:"1h" doc:"The time from one KEYS * to the next. Without this they run back to back."`
}

// A script counts the keys on the server, so that the harness spends no time
// reading a reply that lists them all.
const countKeys = "return #redis.call('KEYS', '*')"

func (*Block) describe(subject string) traits {
	return traits{label: "KEYS * on " + subject, needs: needsProcess}
}

func (b *Block) apply(ctx context.Context, s scene) (lift, error) {
	n, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	// A client of its own, since closing it is the only way to stop a read.
	client := redis.NewClient(n.Client.Options())
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	for {
		next := time.Now().Add(b.Every)
		if err := client.Eval(ctx, countKeys, nil).Err(); err != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("running KEYS * on %s: %w", n.Name, err)
		}
		if !next.Before(s.end) {
			sleepUntil(ctx, s.end)
			return nil, ctx.Err()
		}
		if !sleepUntil(ctx, next) || time.Now().After(s.end) {
			return nil, ctx.Err()
		}
	}
}
