package embedded

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	miniserver "github.com/alicebob/miniredis/v2/server"
)

// tickMillis is how often due keys are looked for, in milliseconds.
const tickMillis = 5

// An expirer makes the TTLs of a miniredis elapse. The library's own way,
// FastForward, sorts every key each time, which is too slow under load.
//
// Here the library's clock stands still, and each TTL is rewritten as an absolute
// one, so a key's deadline never needs updating. Keys are listed by the tick at
// which they fall due, and only those are looked at. The list is only a hint: the
// key's real deadline is read again before it is deleted.
type expirer struct {
	server *miniserver.Server
	counts *counts

	// passing holds the peers whose command must skip the hook, because the hook itself sent it.
	passing sync.Map

	mu        sync.Mutex
	due       map[int64][]string // by tick
	next      map[string]int64   // the earliest tick that each key is listed at
	databases []string           // that clients have selected
	lastTick  int64              // the last tick dealt with
}

func newExpirer(m *miniredis.Miniredis, counts *counts) *expirer {
	epoch := time.Now().Truncate(time.Second)
	m.SetTime(epoch)
	e := &expirer{
		server: m.Server(), counts: counts, databases: []string{"0"},
		due: map[int64][]string{}, next: map[string]int64{}, lastTick: epoch.UnixMilli() / tickMillis,
	}
	e.server.SetPreHook(e.hook)
	return e
}

// run deletes keys as they fall due, until ctx ends.
func (e *expirer) run(ctx context.Context) {
	ticks := time.Tick(tickMillis * time.Millisecond)
	for ctx.Err() == nil {
		e.deleteDue()
		<-ticks
	}
}

// hook sees each command first, those inside scripts too, and reports whether
// it has dealt with it.
func (e *expirer) hook(peer *miniserver.Peer, name string, args ...string) bool {
	if _, passing := e.passing.Load(peer); passing {
		return false
	}
	e.counts.commands.Add(1)
	if name == "SELECT" && len(args) == 1 {
		e.useDatabase(args[0])
	}
	if (name == "TTL" || name == "PTTL") && len(args) == 1 {
		e.answerTTL(peer, name, args[0])
		return true
	}
	command, deadline := withAbsoluteTTL(name, args)
	if command == nil {
		if !e.server.IsRegisteredCommand(name) {
			e.counts.noteLacking(name)
		}
		return false
	}
	e.pass(peer, command)
	e.schedule(args[0], deadline)
	return true
}

// pass hands a command to miniredis, past the hook.
func (e *expirer) pass(peer *miniserver.Peer, command []string) {
	e.passing.Store(peer, nil)
	defer e.passing.Delete(peer)
	e.server.Dispatch(peer, command)
}

// call runs a command as a client with the given session, and returns the reply.
func (e *expirer) call(session *miniserver.Peer, command ...string) string {
	var reply bytes.Buffer
	peer := miniserver.NewPeer(bufio.NewWriterSize(&reply, 32))
	peer.Ctx = session.Ctx
	e.pass(peer, command)
	peer.Flush()
	session.Ctx = peer.Ctx
	return strings.TrimSpace(reply.String())
}

// withAbsoluteTTL rewrites a command that sets a TTL, and returns the deadline in
// Unix milliseconds. It returns nil for any other, and for one that Redis refuses.
func withAbsoluteTTL(name string, args []string) (command []string, deadline int64) {
	switch {
	case slices.Contains([]string{"EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"}, name) && len(args) >= 2:
		if deadline, ok := parseDeadline(name, args[1]); ok {
			return append([]string{"PEXPIREAT", args[0], fmt.Sprint(deadline)}, args[2:]...), deadline
		}
	case (name == "SETEX" || name == "PSETEX") && len(args) == 3:
		if deadline, ok := parseDeadline(name, args[1]); ok {
			return []string{"SET", args[0], args[2], "PXAT", fmt.Sprint(deadline)}, deadline
		}
	case name == "SET" || name == "GETEX":
		firstOption := 1 // after the key
		if name == "SET" {
			firstOption = 2 // and the value
		}
		for i := firstOption; i+1 < len(args); i++ {
			unit := strings.ToUpper(args[i])
			deadline, ok := parseDeadline(unit, args[i+1])
			if ok && slices.Contains([]string{"EX", "PX", "EXAT", "PXAT"}, unit) {
				return slices.Concat([]string{name}, args[:i], []string{"PXAT", fmt.Sprint(deadline)}, args[i+2:]), deadline
			}
		}
	}
	return nil, 0
}

// parseDeadline converts a TTL to Unix milliseconds. The name of its command or
// option gives the unit: a leading P means milliseconds, and a final AT an absolute time.
func parseDeadline(unit, text string) (deadline int64, ok bool) {
	deadline, err := strconv.ParseInt(text, 10, 64)
	if err != nil || deadline <= 0 {
		return 0, false
	}
	if !strings.HasPrefix(unit, "P") {
		deadline *= 1000
	}
	if !strings.HasSuffix(unit, "AT") {
		deadline += time.Now().UnixMilli()
	}
	return deadline, true
}

// answerTTL answers TTL and PTTL by the real time.
func (e *expirer) answerTTL(peer *miniserver.Peer, name, key string) {
	reply := e.call(peer, "PEXPIRETIME", key)
	deadline, err := strconv.Atoi(strings.TrimPrefix(reply, ":"))
	left := max(0, deadline-int(time.Now().UnixMilli()))
	switch {
	case err != nil:
		peer.WriteRaw(reply + "\r\n")
	case deadline < 0:
		peer.WriteInt(deadline)
	case name == "TTL":
		peer.WriteInt((left + 500) / 1000)
	default:
		peer.WriteInt(left)
	}
}

// schedule lists a key at the first tick after its deadline, unless it is listed earlier.
func (e *expirer) schedule(key string, deadline int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	at := max((deadline+tickMillis-1)/tickMillis, e.lastTick+1)
	if listed, ok := e.next[key]; !ok || at < listed {
		e.next[key] = at
		e.due[at] = append(e.due[at], key)
	}
}

// useDatabase has due keys looked for in one more database, since the hook cannot tell which one a key is in.
func (e *expirer) useDatabase(number string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if n, err := strconv.Atoi(number); err == nil && n >= 0 && !slices.Contains(e.databases, number) {
		e.databases = append(e.databases, number)
	}
}

func (e *expirer) takeDue(now int64) (keys, databases []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.lastTick < now/tickMillis {
		e.lastTick++
		for _, key := range e.due[e.lastTick] {
			if e.next[key] == e.lastTick {
				delete(e.next, key)
				keys = append(keys, key)
			}
		}
		delete(e.due, e.lastTick)
	}
	return keys, e.databases
}

func (e *expirer) deleteDue() {
	now := time.Now().UnixMilli()
	keys, databases := e.takeDue(now)
	if len(keys) == 0 {
		return
	}
	for _, database := range databases {
		session := &miniserver.Peer{}
		e.call(session, "SELECT", database)
		e.deleteExpired(session, keys, now)
	}
}

// deleteExpired deletes the keys whose deadline has come. WATCH spares one that is
// written between the look and the delete.
func (e *expirer) deleteExpired(session *miniserver.Peer, keys []string, now int64) {
	for _, key := range keys {
		e.call(session, "WATCH", key)
		reply := e.call(session, "PEXPIRETIME", key)
		deadline, _ := strconv.ParseInt(strings.TrimPrefix(reply, ":"), 10, 64) // negative if the key has none
		if deadline > now {
			e.schedule(key, deadline)
		}
		if deadline < 0 || deadline > now {
			e.call(session, "UNWATCH")
			continue
		}
		e.call(session, "MULTI")
		e.call(session, "DEL", key)
		deleted := strings.HasSuffix(e.call(session, "EXEC"), ":1")
		if deleted {
			e.counts.expired.Add(1)
		} else {
			e.schedule(key, deadline)
		}
	}
}
