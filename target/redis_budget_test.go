package target

import (
	"context"
	"errors"
	"net"
	"testing"
)

// A ledger is a MemoryBudget that refuses nothing.
type ledger struct {
	MemoryBudget
	reserved, kept int64
}

func (l *ledger) Reserve(bytes int64) error {
	l.reserved += bytes
	return nil
}

func (l *ledger) Release(bytes, kept int64) {
	l.reserved -= bytes
	l.kept += kept
}

func TestRediallingInAFaultDoesNotUseUpTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		outcome error
		want    int64
	}{
		"refused": {errors.New("connection refused"), 0},
		"reset":   {nil, 8 * connectionCost},
	} {
		budget := &ledger{}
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
