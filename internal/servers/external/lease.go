package external

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// On a user's servers, the names of a command's keys and tables hold a random
// tag. Before it writes any, the command stores a lease on that tag on the same
// server, renews it every second, and removes it last. A later command removes
// what belongs to a tag only if it finds the lease and the lease is abandoned,
// so it never acts on a name alone. A lease's age is taken by the server's
// clock, so the machines' clocks need not agree.
//
// On the server, and so in the docs, a lease is named "claim".

const (
	heartbeatInterval = time.Second
	// deadHolderAge confirms that a holder whose process is not here has died. Two
	// machines can have one name, so the missing process is not proof enough.
	deadHolderAge = 3 * heartbeatInterval
	// remoteHolderAge is for a holder on another machine.
	remoteHolderAge = 2 * time.Minute
	// reusedPIDAge is for a holder whose process ID is in use. The holder may be
	// suspended, but after this long it is likelier that the ID was used again.
	reusedPIDAge = 24 * time.Hour

	holderMark = "cachedrill on "
)

// A lease says which process holds a tag, and how long ago it last said so.
type lease struct {
	holder string
	age    time.Duration
}

// thisHolder names this process in its leases.
func thisHolder() string { return holderPrefix() + strconv.Itoa(os.Getpid()) }

func holderPrefix() string {
	host, _ := os.Hostname() // without one, the age alone tells machines apart
	return holderMark + host + ", process "
}

// holderProcess looks for the holder among this machine's processes.
func (l lease) holderProcess() (here, running bool) {
	number, here := strings.CutPrefix(l.holder, holderPrefix())
	pid, err := strconv.Atoi(number)
	if !here || err != nil || pid <= 0 {
		return false, false
	}
	return true, !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// isAbandoned reports whether the lease that read returns has lost its holder. If
// the holder's process is gone but the lease is fresh, it waits a few seconds to
// see whether anyone renews it.
func isAbandoned(ctx context.Context, read func() (lease, error)) (bool, error) {
	l, err := read()
	if err != nil || !strings.HasPrefix(l.holder, holderMark) {
		return false, err
	}
	here, running := l.holderProcess()
	switch {
	case !here || l.holder == thisHolder():
		// In a container, a killed run may have had the very ID that we have now.
		return l.age >= remoteHolderAge, nil
	case running:
		return l.age >= reusedPIDAge, nil
	case l.age >= deadHolderAge:
		return true, nil
	}
	if !lifecycle.Sleep(ctx, deadHolderAge-l.age+heartbeatInterval/10) {
		return false, ctx.Err()
	}
	l, err = read()
	return err == nil && l.age >= deadHolderAge, err
}

// A heartbeat renews a lease in the background, and holds the reason why the run must stop.
type heartbeat struct{ err atomic.Pointer[error] }

// startHeartbeat calls renew every second, until cleanup runs. It keeps the first
// permanent error for Err. Any other is an outage, which the next try may outlast.
func startHeartbeat(cleanup *lifecycle.Cleanup, renew func(context.Context) error) *heartbeat {
	h := &heartbeat{}
	cleanup.Every(heartbeatInterval, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, lifecycle.DialTimeout)
		defer cancel()
		if err := renew(ctx); lifecycle.IsPermanent(err) {
			h.fail(err)
		}
	})
	return h
}

// fail gives Err its error, unless it has one.
func (h *heartbeat) fail(err error) { h.err.CompareAndSwap(nil, &err) }

// Err says why the run must stop. A nil heartbeat has no error.
func (h *heartbeat) Err() error {
	if h == nil || h.err.Load() == nil {
		return nil
	}
	return *h.err.Load()
}
