package audit

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// A hider makes Redis look as if it held only what the service has used during the audit. Any other cache key misses
// until the service writes it again. So a key can be lost on any Redis, with no write to it. Where the audit may
// write, keys that it forgets are expired too, so that scripts and conditional writes also find them gone.
type hider struct {
	session session
	altered *usage.Tracker
	undo    func() // nil unless it is hiding

	mu sync.Mutex
	// visible holds the Redis keys that are not hidden, by name. It stops growing at maxLogged.
	visible map[string]keystats.Key
}

func newHider(session session) *hider {
	return &hider{session: session, altered: usage.NewTracker(), visible: map[string]keystats.Key{}}
}

// observe makes a key visible once it has been written, or has been found.
func (h *hider) observe(e keyEvent) {
	if !e.isFill() && !e.isHit() && e.op != keystats.Increment {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.visible) < maxLogged {
		h.visible[e.key.Name] = e.key
	}
}

func (h *hider) start() {
	if h.undo != nil {
		return
	}
	miss := &resp.Miss{Covers: h.covers, Altered: h.altered}
	h.undo = h.session.Targets().RedisProxies.Alter(func(f *resp.Faults) func() { return f.AddMiss(miss) })
}

func (h *hider) stop() {
	if h.undo != nil {
		h.undo()
		h.undo = nil
	}
}

func (h *hider) covers(name []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, isVisible := h.visible[string(name)]
	return !isVisible
}

// hasHidden reports whether Redis held any value that was hidden.
func (h *hider) hasHidden() bool { return h.altered.Summary().Work }

// forget loses the visible keys that isLost picks.
func (h *hider) forget(ctx context.Context, isLost func(keystats.Key) bool) error {
	h.mu.Lock()
	keys := slices.Collect(maps.Values(h.visible))
	h.mu.Unlock()
	keys = slices.DeleteFunc(keys, func(key keystats.Key) bool { return !isLost(key) })

	if h.session.MayExpire() {
		if err := h.session.Expire(ctx, keys); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range keys {
		delete(h.visible, key.Name)
	}
	return nil
}
