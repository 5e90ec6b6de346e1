package servers

import (
	"bufio"
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
	resp "github.com/alicebob/miniredis/v2/server"
)

// tick is how often due keys are looked for, in milliseconds.
const tick = 5

type embeddedCounts struct{ commands, expired atomic.Int64 }

// A clock makes the TTLs of a miniredis elapse. Its own way sorts every key on
// every command. Here its time stands still and each TTL is rewritten as an
// absolute one, so a key's deadline never needs updating, and only keys that
// fall due are looked at.
type clock struct {
	server *resp.Server
	counts *embeddedCounts
	stop   func()

	// passing holds the peers whose command is being sent on by the hook.
	passing sync.Map

	mu     sync.Mutex
	due    map[int64][]string // by tick
	next   map[string]int64   // the earliest tick that each key is listed at
	reaped int64              // the last tick dealt with
}

func startClock(m *miniredis.Miniredis, counts *embeddedCounts) *clock {
	epoch := time.Now().Truncate(time.Second)
	m.SetTime(epoch)
	c := &clock{server: m.Server(), counts: counts, due: map[int64][]string{}, next: map[string]int64{}, reaped: epoch.UnixMilli() / tick}
	c.server.SetPreHook(c.hook)

	ctx, cancel := context.WithCancel(context.Background())
	var reaper sync.WaitGroup
	reaper.Go(func() {
		for ticks := time.Tick(tick * time.Millisecond); ctx.Err() == nil; <-ticks {
			c.reap()
		}
	})
	c.stop = func() { cancel(); reaper.Wait() }
	return c
}

// hook sees each command first, those inside scripts too, and reports whether
// it has dealt with it.
func (c *clock) hook(peer *resp.Peer, name string, args ...string) bool {
	if _, passing := c.passing.Load(peer); passing {
		return false
	}
	c.counts.commands.Add(1)
	if (name == "TTL" || name == "PTTL") && len(args) == 1 {
		c.remaining(peer, name, args[0])
		return true
	}
	command, deadline := absolute(name, args)
	if command == nil {
		return false
	}
	c.pass(peer, command)
	c.schedule(args[0], deadline)
	return true
}

func (c *clock) pass(peer *resp.Peer, command []string) {
	c.passing.Store(peer, nil)
	defer c.passing.Delete(peer)
	c.server.Dispatch(peer, command)
}

// call runs a command as a client with the given session, and returns the reply.
func (c *clock) call(session *resp.Peer, command ...string) string {
	var reply bytes.Buffer
	peer := resp.NewPeer(bufio.NewWriterSize(&reply, 32))
	peer.Ctx = session.Ctx
	c.pass(peer, command)
	peer.Flush()
	session.Ctx = peer.Ctx
	return strings.TrimSpace(reply.String())
}

// absolute rewrites a command that sets a TTL, and returns the deadline in Unix
// milliseconds. It returns nil for any other, and for one that Redis refuses.
func absolute(name string, args []string) (command []string, deadline int64) {
	parse := func(unit, text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		if deadline = n; !strings.HasPrefix(unit, "P") {
			deadline *= 1000
		}
		if !strings.HasSuffix(unit, "AT") {
			deadline += time.Now().UnixMilli()
		}
		return err == nil && n > 0
	}
	text := func() string { return strconv.FormatInt(deadline, 10) }
	switch name {
	case "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT":
		if len(args) >= 2 && parse(name, args[1]) {
			return append([]string{"PEXPIREAT", args[0], text()}, args[2:]...), deadline
		}
	case "SETEX", "PSETEX":
		if len(args) == 3 && parse(name, args[1]) {
			return []string{"SET", args[0], args[2], "PXAT", text()}, deadline
		}
	case "SET", "GETEX":
		options := 1
		if name == "SET" {
			options = 2
		}
		for i := options; i+1 < len(args); i++ {
			unit := strings.ToUpper(args[i])
			if (unit == "EX" || unit == "PX" || unit == "EXAT" || unit == "PXAT") && parse(unit, args[i+1]) {
				return slices.Concat([]string{name}, args[:i], []string{"PXAT", text()}, args[i+2:]), deadline
			}
		}
	}
	return nil, 0
}

// remaining answers TTL and PTTL by the real time.
func (c *clock) remaining(peer *resp.Peer, name, key string) {
	reply := c.call(peer, "PEXPIRETIME", key)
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

func (c *clock) schedule(key string, deadline int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := max((deadline+tick-1)/tick, c.reaped+1)
	if listed, ok := c.next[key]; !ok || at < listed {
		c.next[key], c.due[at] = at, append(c.due[at], key)
	}
}

func (c *clock) takeDue(now int64) (keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.reaped < now/tick {
		c.reaped++
		for _, key := range c.due[c.reaped] {
			if c.next[key] == c.reaped {
				delete(c.next, key)
				keys = append(keys, key)
			}
		}
		delete(c.due, c.reaped)
	}
	return keys
}

// reap deletes the keys whose deadline has come. WATCH spares one that is
// written between the look and the delete.
func (c *clock) reap() {
	now, session := time.Now().UnixMilli(), &resp.Peer{}
	for _, key := range c.takeDue(now) {
		c.call(session, "WATCH", key)
		deadline, _ := strconv.ParseInt(strings.TrimPrefix(c.call(session, "PEXPIRETIME", key), ":"), 10, 64) // it is always a number
		if deadline > now {
			c.schedule(key, deadline)
		}
		if deadline < 0 || deadline > now {
			c.call(session, "UNWATCH")
			continue
		}
		c.call(session, "MULTI")
		c.call(session, "DEL", key)
		if strings.HasSuffix(c.call(session, "EXEC"), ":1") {
			c.counts.expired.Add(1)
		} else {
			c.schedule(key, deadline)
		}
	}
}
