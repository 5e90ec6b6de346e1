package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/scenarios"
)

// announceMargin is how long before a fault, and after it, the service is told
// that it is in force. A margin costs little: it only stops the model from
// hiding the machine's noise for that long.
const announceMargin = 100 * time.Millisecond

// A databaseModel is the reference service, in this process or another.
type databaseModel interface {
	ImpairDatabase(ctx context.Context, d time.Duration) error
}

// announceDatabaseFaults tells the reference service of each fault on its
// database, so that the fault's delay adds to the modelled query time. It returns
// when the last is announced or ctx ends, and does nothing for any other service.
func announceDatabaseFaults(ctx context.Context, t0 time.Time, s *scenarios.Scenario, service chaos.Service) error {
	model, modelled := service.(databaseModel)
	if !modelled {
		return nil
	}
	steps := slices.DeleteFunc(slices.Clone(s.Faults), func(step chaos.Step) bool {
		return !strings.HasPrefix(step.Kind(), "db_")
	})
	slices.SortFunc(steps, func(a, b chaos.Step) int { return cmp.Compare(a.At, b.At) })
	for _, step := range steps {
		until := s.Duration + s.Timeout
		if step.For > 0 {
			until = min(until, step.At+step.For)
		}
		if !sleep(ctx, time.Until(t0.Add(step.At-announceMargin))) {
			return nil
		}
		left := max(time.Until(t0.Add(until+announceMargin)), 0)
		err := model.ImpairDatabase(ctx, left)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the service could not be told of %s at %v: %w", step.Kind(), step.At, err)
		}
	}
	return nil
}
