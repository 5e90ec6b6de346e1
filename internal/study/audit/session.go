package audit

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A session is the service under audit, behind its proxies. The methods are those of [system.Session].
// Tests give a simulated one, so that a whole audit runs on a fake clock.
type session interface {
	Driver() loadgen.Driver
	Targets() *chaos.Targets
	Err() error
	Close()

	CanRestart() bool
	Restart(ctx context.Context) error

	RedisDoubt() string
	MayExpire() bool
	Expire(ctx context.Context, keys []keystats.Key) error
	TimesToLive(ctx context.Context, keys []keystats.Key) (map[keystats.Key]time.Duration, error)
	PlayFault(ctx context.Context, start time.Time, step chaos.Step) record.Fault

	DatabaseDoubt() string
	HoldNewDatabaseConnections() (drop, undo func())
}

// An environment is what an audit uses of the world outside this package.
type environment struct {
	open           func(context.Context, *scenarios.Scenario, system.Run) (session, system.Info, error)
	watchForStalls func() (stop func() time.Duration)
	watchIdleTime  func() (wasFull func() bool)
}

func (s Setup) realEnvironment() environment {
	open := func(ctx context.Context, scenario *scenarios.Scenario, run system.Run) (session, system.Info, error) {
		opened, err := s.Runner.Open(ctx, scenario, run)
		if err != nil {
			return nil, system.Info{}, err
		}
		return opened, opened.Info, nil
	}
	return environment{open: open, watchForStalls: watchForStalls, watchIdleTime: watchIdleTime}
}
