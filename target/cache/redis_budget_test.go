package cache

import (
	"context"
	"errors"
	"net"
	"testing"
)

// An unlimitedBudget is a MemoryBudget that refuses nothing.
type unlimitedBudget struct {
	MemoryBudget
	reserved, kept int64
}

func (b *unlimitedBudget) Reserve(bytes int64) error {
	b.reserved += bytes
	return nil
}

func (b *unlimitedBudget) Release(bytes, kept int64) {
	b.reserved -= bytes
	b.kept += kept
}

func TestRediallingInAFaultDoesNotUseUpTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		outcome error
		want    int64
	}{
		"refused": {errors.New("connection refused"), 0},
		"reset":   {nil, 8 * connectionCost},
	} {
		budget := &unlimitedBudget{}
		hook := &budgetHook{budget: budget, poolSize: 8}
		dial := hook.DialHook(func(context.Context, string, string) (net.Conn, error) { return nil, c.outcome })
		for range 1000 {
			_, _ = dial(t.Context(), "tcp", "redis")
		}
		if budget.kept != c.want || budget.reserved != 0 {
			t.Errorf("%s: kept %d, want %d; %d still reserved", name, budget.kept, c.want, budget.reserved)
		}
	}
}
