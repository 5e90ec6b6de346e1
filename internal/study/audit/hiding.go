package audit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// A hider makes Redis look as if it held only what the service has used during the audit. Any other cache key misses
// until the service writes it again. So a key can be lost on any Redis, with no write to it. Where the audit may
// write, keys that it forgets are expired too, so that scripts and conditional writes also find them gone.
//
// A service may overwrite a key that it misses. So a key that the audit did not see created is spared if it may be the
// only copy of some data: if cached reads rewrite keys like it, or if it has no TTL and the audit may not write.
type hider struct {
	session session
	altered *usage.Tracker
	undo    func() // nil unless it is hiding
	// sparedLasting says that some key was spared because it has no TTL, or may have none.
	sparedLasting atomic.Bool

	mu            sync.Mutex
	statePatterns map[int]bool // those whose keys cached reads rewrite
	// These are by name, and stop growing at maxLogged.
	visible map[string]keystats.Key // not hidden
	hidden  map[string]bool         // at some time, so a miss does not show that it was absent
	created map[string]bool         // really absent at some time, so any value was written during the audit
}

func newHider(session session) *hider {
	return &hider{
		session: session, altered: usage.NewTracker(),
		visible: map[string]keystats.Key{}, hidden: map[string]bool{}, created: map[string]bool{},
	}
}

// observe makes a key visible once it has been written, or has been found.
func (h *hider) observe(e keyEvent, isOfField bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	name := e.key.Name
	switch {
	case len(h.visible) >= maxLogged || len(h.created) >= maxLogged:
	case e.isFill() || e.isHit() || e.op == keystats.Increment:
		h.visible[name] = e.key
	case e.isMiss() && !isOfField && !h.hidden[name]:
		h.created[name] = true
	}
}

func (h *hider) spareState(patterns map[int]bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.statePatterns = patterns
}

func (h *hider) start() {
	if h.undo != nil {
		return
	}
	miss := &resp.Miss{Covers: h.covers, Spares: h.spares, Altered: h.altered}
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

// spares is asked before each lookup is hidden.
func (h *hider) spares(database int, name []byte) bool {
	key := keystats.Key{Database: database, Name: string(name)}
	// The proxy has no context to give. Its service is waiting, so Redis gets little time.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if !h.mayLose(ctx, key) {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.hidden) >= maxLogged {
		return true
	}
	h.hidden[key.Name] = true
	return false
}

// mayLose is false if Redis cannot be asked, and for a key that is not there.
func (h *hider) mayLose(ctx context.Context, key keystats.Key) bool {
	pattern := h.session.Targets().Keys.PatternID([]byte(key.Name))
	h.mu.Lock()
	isKnownCopy, isState := h.created[key.Name] || h.hidden[key.Name], h.statePatterns[pattern]
	h.mu.Unlock()
	switch {
	case isKnownCopy:
		return true
	case isState:
		return false
	case h.session.MayExpire():
		return true
	}
	left, err := h.session.TimesToLive(ctx, []keystats.Key{key})
	ttl, exists := left[key]
	if err != nil || exists && ttl == 0 {
		h.sparedLasting.Store(true)
	}
	return ttl > 0
}

// hasHidden reports whether Redis held any value that was hidden.
func (h *hider) hasHidden() bool { return h.altered.Summary().Work }

// forget loses the visible keys that isLost picks, but for those that are spared.
func (h *hider) forget(ctx context.Context, isLost func(keystats.Key) bool) error {
	h.mu.Lock()
	keys := slices.Collect(maps.Values(h.visible))
	h.mu.Unlock()
	keys = slices.DeleteFunc(keys, func(key keystats.Key) bool { return !isLost(key) || !h.mayLose(ctx, key) })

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
