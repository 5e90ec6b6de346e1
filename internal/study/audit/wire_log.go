package audit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/record"
)

// maxLogged bounds the key events, and the queries, that are kept for one experiment.
const maxLogged = 500_000

// A wireLog keeps every key event and query that passes the proxies, until it is reset. It is safe for concurrent use.
type wireLog struct {
	targets *chaos.Targets
	// notCache holds the patterns that look like a cache to the proxy, and have proved not to be one.
	notCache atomic.Pointer[map[int]bool]

	mu        sync.Mutex
	events    []keyEvent
	queries   []query
	overflow  bool
	onEvent   func(e keyEvent, isOfField bool) // may be nil
	queryGate *gate                            // may be nil
	isHeld    func(statement string) bool
	routine   map[uint64]bool // by identity
}

func newWireLog() *wireLog { return &wireLog{} }

// attach begins to log what the proxies read.
func (w *wireLog) attach(targets *chaos.Targets) {
	w.targets = targets
	targets.Keys.SetTap(w.addEvents)
	if targets.Statements != nil {
		targets.Statements.SetTap(w.addQuery)
	}
}

func (w *wireLog) addEvents(batch *keystats.Batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range batch.Events {
		key := keystats.Key{Database: e.Database, Name: string(e.Key)}
		event := keyEvent{at: batch.At, op: e.Op, key: key, ttl: e.TTL, byScript: e.ByScript}
		if w.onEvent != nil {
			w.onEvent(event, e.OfField)
		}
		if len(w.events) == maxLogged {
			w.overflow = true
			continue
		}
		w.events = append(w.events, event)
	}
}

func (w *wireLog) addQuery(statement string, kind record.StatementKind, identity uint64) (hold func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.routine[identity] {
		statement = routinePrefix + statement
	}
	if len(w.queries) == maxLogged {
		w.overflow = true
	} else {
		isRead := kind == record.ReadStatement
		w.queries = append(w.queries, query{sent: time.Now(), statement: statement, identity: identity, isRead: isRead})
	}
	if w.queryGate != nil && w.isHeld(statement) {
		return w.queryGate.admit()
	}
	return nil
}

// routinePrefix makes a routine query count as a statement of its own.
const routinePrefix = "/* routine */ "

func (w *wireLog) setRoutine(identities map[uint64]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.routine = identities
}

// watchEvents shows each later event to watch, before the service gets the reply that it stands for.
func (w *wireLog) watchEvents(watch func(e keyEvent, isOfField bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onEvent = watch
}

func (w *wireLog) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events, w.queries, w.overflow = nil, nil, false
}

func (w *wireLog) overflowed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overflow
}

// since returns the queries from an instant on, and the events on cache keys. Locks, sessions and
// counters are left out.
func (w *wireLog) since(from time.Time) traffic {
	all := w.raw()
	return traffic{
		events:  all.eventsWhere(func(e keyEvent) bool { return !e.at.Before(from) && w.isCacheKey(e.key.Name) }),
		queries: all.queriesWhere(func(q query) bool { return !q.sent.Before(from) }),
	}
}

// raw returns the whole log, with the events on keys of every use.
func (w *wireLog) raw() traffic {
	w.mu.Lock()
	defer w.mu.Unlock()
	return traffic{events: slices.Clip(w.events), queries: slices.Clip(w.queries)}
}

func (w *wireLog) isCacheKey(name string) bool {
	if notCache := w.notCache.Load(); notCache != nil && (*notCache)[w.patternOf(name)] {
		return false
	}
	use, known := w.targets.Keys.Use([]byte(name))
	return known && use == record.UseCache
}

func (w *wireLog) patternOf(name string) int { return w.targets.Keys.PatternID([]byte(name)) }

// holdQueries keeps back the answers to some statements, until the gate opens. The database runs them as usual.
func (w *wireLog) holdQueries(g *gate, isHeld func(statement string) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queryGate, w.isHeld = g, isHeld
}

// holdFills keeps the values of some keys from reaching Redis, until the gate opens.
func (w *wireLog) holdFills(g *gate, isHeld func(key string) bool) {
	fills := &resp.Gate{Hold: func(key []byte) (wait func()) {
		if name := string(key); w.isCacheKey(name) && isHeld(name) {
			return g.admit()
		}
		return nil
	}}
	g.onOpen = w.targets.RedisProxies.Alter(func(f *resp.Faults) func() { return f.AddGate(fills) })
}
