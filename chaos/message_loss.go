package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cachedrill/cachedrill/units"
)

// MessageLoss drops the messages by which the reference service's instances tell each other of writes.
// Redis goes on serving everything else, so nothing but stale answers shows that they are gone.
type MessageLoss struct {
	Share units.Ratio `yaml:"share" default:"100%" min:"0.1%" doc:"The chance that an instance misses a message."`
}

// Messenger is a service whose instances send each other messages.
type Messenger interface {
	// LoseMessages drops that share of them until the next call.
	LoseMessages(ctx context.Context, share float64) error
}

// Check has nothing to reject.
func (MessageLoss) Check() error { return nil }

func (m MessageLoss) describe(string) traits {
	return traits{label: fmt.Sprintf("%v of messages lost", m.Share), supportedBy: m.supportedBy}
}

func (MessageLoss) supportedBy(can Abilities) error {
	if !can.Messages {
		return errors.New("only the reference service has messages to lose, " +
			"and only with service.instances of 2 or more and traffic that writes")
	}
	return nil
}

func (m MessageLoss) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	t, share := fc.targets, float64(m.Share)
	undo := func(ctx context.Context) error { return t.messageLosses.remove(ctx, t.Messenger, share) }
	return undo, t.messageLosses.add(ctx, t.Messenger, share)
}

// messageLosses are the shares of the faults that are in force. The largest applies.
type messageLosses struct {
	mu     sync.Mutex
	shares []float64
}

func (l *messageLosses) add(ctx context.Context, service Messenger, share float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shares = append(l.shares, share)
	return service.LoseMessages(ctx, slices.Max(l.shares))
}

func (l *messageLosses) remove(ctx context.Context, service Messenger, share float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.shares, share)
	l.shares = slices.Delete(l.shares, i, i+1)
	if len(l.shares) == 0 {
		return service.LoseMessages(ctx, 0)
	}
	return service.LoseMessages(ctx, slices.Max(l.shares))
}
