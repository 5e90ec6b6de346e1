package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// On a user's servers, the names of a command's keys and tables hold a random
// tag. Before it writes any, the command stores a claim to that tag on the same
// server, renews it every second, and removes it last. A later command removes
// what belongs to a tag only if it finds the claim and the claim is abandoned,
// so it never acts on a name alone. A claim's age is taken by the server's
// clock, so the machines' clocks need not agree.

const (
	heartbeatInterval = time.Second
	// deadSilence confirms that a holder whose process is not here has died. Two
	// machines can have one name, so the missing process is not proof enough.
	deadSilence = 3 * heartbeatInterval
	// abandonedSilence is for a holder on another machine.
	abandonedSilence = 2 * time.Minute

	// tagPattern matches a tag. Those of 8 characters are from before claims.
	tagPattern       = `[a-z2-7]{10}`
	legacyTagPattern = `[a-z2-7]{8}`

	keyNamespace   = "cachedrill:"
	tableNamespace = "cachedrill_products_"
)

// A Tag keeps one command's keys and tables apart from all others on a server.
type Tag string

// NewTag returns a random Tag.
func NewTag() Tag { return Tag(strings.ToLower(rand.Text()[:10])) }

// KeyPrefix starts the name of each of the tag's keys.
func (t Tag) KeyPrefix() string { return keyNamespace + string(t) + ":" }

// Table is the tag's table of products. Its other tables add a suffix.
func (t Tag) Table() string { return tableNamespace + string(t) }

// A claim says which process holds a tag, and how long ago it last said so.
type claim struct {
	holder  string
	silence time.Duration
}

// thisHolder names this process in its claims.
func thisHolder() string { return holderPrefix() + strconv.Itoa(os.Getpid()) }

func holderPrefix() string {
	host, _ := os.Hostname() // without one, the silence alone tells machines apart
	return fmt.Sprintf("cachedrill on %s, process ", host)
}

// holderProcess looks for the holder among this machine's processes.
func (c claim) holderProcess() (here, running bool) {
	number, here := strings.CutPrefix(c.holder, holderPrefix())
	pid, err := strconv.Atoi(number)
	if !here || err != nil || pid <= 0 {
		return false, false
	}
	return true, !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// abandoned reports whether the claim that read returns has lost its holder. It
// waits a few seconds if the holder was killed just now.
func abandoned(ctx context.Context, read func() (claim, error)) (bool, error) {
	c, err := read()
	if err != nil || !strings.HasPrefix(c.holder, "cachedrill on ") {
		return false, err
	}
	here, running := c.holderProcess()
	switch {
	case !here || c.holder == thisHolder():
		// In a container, a killed run may have had the very ID that we have now.
		return c.silence >= abandonedSilence, nil
	case running:
		// It may be suspended. In time it is likelier that its ID was used again.
		return c.silence >= 24*time.Hour, nil
	case c.silence >= deadSilence:
		return true, nil
	}
	select {
	case <-time.After(deadSilence - c.silence + heartbeatInterval/10):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	c, err = read()
	return err == nil && c.silence >= deadSilence, err
}

// A heartbeat renews a claim in the background.
type heartbeat struct {
	cancel  context.CancelFunc
	stopped chan struct{}
	err     atomic.Pointer[error]
}

// startHeartbeat calls beat every second. It keeps the first permanentError for
// Err. Any other error is an outage, which the next beat may outlast.
func startHeartbeat(beat func(context.Context) error) *heartbeat {
	ctx, cancel := context.WithCancel(context.Background())
	h := &heartbeat{cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(h.stopped)
		for {
			select {
			case <-time.After(heartbeatInterval):
			case <-ctx.Done():
				return
			}
			attempt, done := context.WithTimeout(ctx, dialTimeout)
			err := beat(attempt)
			done()
			if errors.As(err, new(permanentError)) {
				h.fail(err)
			}
		}
	}()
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

func (h *heartbeat) stop() {
	h.cancel()
	<-h.stopped
}
