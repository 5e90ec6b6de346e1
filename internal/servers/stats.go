package servers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
)

// statsWait is how long a reading waits for a server on this machine.
const statsWait = 80 * time.Millisecond

// ownStatsWait is the same for a user's server, which a drill may well make slow.
// It is long, because the caller knows better when a reading is too late to use.
const ownStatsWait = 500 * time.Millisecond

// Stats is a reading of a server, summed over its nodes. What could not be
// read is absent: everything is, if a node that should answer did not.
type Stats struct {
	// Counts never go down, even across a restart.
	Counts map[record.Metric]int64
	// Breaks says how often each count, or the processor time under its gauge's
	// name, may have missed some growth: at a restart, a reset or a failover.
	// Between two readings with equal Breaks, the growth is exact.
	Breaks map[record.Metric]int
	Gauges map[record.Metric]float64
	// CPU is the processor time used so far, or 0 if it is not known.
	CPU time.Duration
}

type info map[string]string

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = strings.TrimSpace(value)
		}
	}
	return fields
}

func (i info) number(field string) float64 {
	n, _ := strconv.ParseFloat(i[field], 64) // absent is 0
	return n
}

// A poller takes one reading at a time. A slow one is left to finish, since
// cutting it short would cost the connection, and a new one is slower still.
type poller struct{ busy atomic.Bool }

// try reports whether read succeeded within wait.
func (p *poller) try(ctx context.Context, wait time.Duration, read func(context.Context) error) bool {
	if !p.busy.CompareAndSwap(false, true) {
		return false
	}
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		err := read(ctx)
		p.busy.Store(false)
		done <- err
	}()
	select {
	case err := <-done:
		return err == nil
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}

// A meter adds up the INFO of several nodes.
type meter struct {
	probes   []*probe
	wait     time.Duration
	keyspace bool // count hits and misses too

	mu      sync.Mutex
	busiest int64
}

// A probe follows one node's counters across its restarts.
type probe struct {
	poller
	client *redis.Client
	server *server // nil for a user's own

	mu       sync.Mutex
	last     info
	previous snapshot // the counters of last
	lastSize int      // of the reply that last came in, which the next one counts
	totals   map[record.Metric]int64
	cpu      float64
	breaks   int
	killed   time.Time // when we last killed or froze the node
	reported int64     // commands, at the last whole reading
}

func (m *meter) add(client *redis.Client, s *server) {
	p := &probe{client: client, server: s, totals: map[record.Metric]int64{}}
	if s != nil {
		s.lastLook = p.lastLook
	}
	m.probes = append(m.probes, p)
}

// lastLook reads a node that we are about to kill or freeze, so that what it
// counted since the last interval does not go with it.
func (p *probe) lastLook() {
	p.try(context.Background(), statsWait/4, p.read)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killed = time.Now()
}

// begin takes a first reading, however slow, and returns the version.
func (m *meter) begin(ctx context.Context) (string, error) {
	for _, p := range m.probes {
		if err := p.read(ctx); err != nil {
			return "", fmt.Errorf("reading INFO from Redis at %s: %w", p.client.Options().Addr, err)
		}
	}
	first := m.probes[0].last
	if version, ok := first["valkey_version"]; ok {
		return "Valkey " + version, nil
	}
	return "Redis " + first["redis_version"], nil
}

func infoFields() map[record.Metric]string {
	return map[record.Metric]string{
		record.RedisCommands: "total_commands_processed", record.RedisBytes: "total_net_output_bytes",
		record.RedisExpired: "expired_keys", record.RedisEvicted: "evicted_keys",
		record.RedisHits: "keyspace_hits", record.RedisMisses: "keyspace_misses",
	}
}

func (p *probe) read(ctx context.Context) error {
	asked := time.Now()
	text, err := p.client.Info(ctx).Result()
	if err != nil {
		return err
	}
	return p.add(text, asked, time.Now())
}

// add takes the node's next reply to INFO.
func (p *probe) add(text string, asked, answered time.Time) error {
	fields := parseInfo(text)
	if len(fields) == 0 {
		return errors.New("the reply is empty")
	}
	now := fields.snapshot(asked, answered)

	p.mu.Lock()
	defer p.mu.Unlock()
	how, exact := p.continuity(now)
	if !exact {
		p.breaks++
	}
	var ours map[record.Metric]int64 // what the reading before this one added
	if how == continued {
		ours = map[record.Metric]int64{record.RedisCommands: 1, record.RedisBytes: int64(p.lastSize)}
	}
	for metric, field := range infoFields() {
		if _, ok := fields[field]; ok {
			p.totals[metric] += max(0, int64(now.growth(field, p.previous, how))-ours[metric])
		}
	}
	switch {
	case now.id == p.previous.id && p.last != nil: // a reset leaves the processor time alone
		p.cpu += max(0, fields.cpu()-p.last.cpu())
	case how == fromZero:
		p.cpu += fields.cpu()
	}
	p.last, p.previous = fields, now
	p.lastSize = len(text) + len(fmt.Sprintf("$%d\r\n\r\n", len(text)))
	return nil
}

// continuity says how a snapshot follows the previous one, and whether the
// growth between them is known exactly.
func (p *probe) continuity(now snapshot) (how continuity, exact bool) {
	sameProcess := now.id != "" && now.id == p.previous.id
	switch {
	case p.last == nil:
		return fromZero, true
	case sameProcess && now.fellSince(p.previous): // CONFIG RESETSTAT
		return fromZero, false
	case sameProcess:
		return continued, true
	case p.server != nil: // only we start anything at this address
		readAtItsEnd := !p.killed.IsZero() && p.killed.Sub(p.previous.answered) < statsWait
		return fromZero, readAtItsEnd
	}
	how = now.follows(p.previous)
	if how == continued && now.fellSince(p.previous) {
		how = unrelated // with no run_id, a reset cannot be told from a failover
	}
	return how, how == continued
}

func (i info) cpu() float64 { return i.number("used_cpu_sys") + i.number("used_cpu_user") }

func (i info) snapshot(asked, answered time.Time) snapshot {
	s := snapshot{id: i["run_id"], uptime: -1, asked: asked, answered: answered, values: map[string]float64{}}
	if _, ok := i["uptime_in_seconds"]; ok {
		s.uptime = time.Duration(i.number("uptime_in_seconds")) * time.Second
	}
	for _, field := range infoFields() {
		s.values[field] = i.number(field)
	}
	// This one grows slowly, so it shows a reset that the others have already outgrown.
	s.values["total_connections_received"] = i.number("total_connections_received")
	return s
}

func (m *meter) stats(ctx context.Context) Stats {
	var (
		reading      sync.WaitGroup
		silent, gone atomic.Bool
	)
	for _, p := range m.probes {
		// A node that we killed or froze does nothing, so its counts stand.
		if p.server != nil && !p.server.running() {
			gone.Store(true)
			continue
		}
		wait := m.wait
		if p.server == nil {
			wait = max(wait, ownStatsWait)
		}
		reading.Go(func() {
			if !p.try(ctx, wait, p.read) {
				silent.Store(true)
			}
		})
	}
	reading.Wait()
	if silent.Load() || len(m.probes) == 0 {
		return Stats{}
	}
	s := m.sum()
	if gone.Load() {
		s.Gauges = nil
	}
	return s
}

func (m *meter) sum() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := Stats{Counts: map[record.Metric]int64{}, Gauges: map[record.Metric]float64{}}
	var busiest int64
	breaks := 0
	for _, p := range m.probes {
		p.mu.Lock()
		for metric, n := range p.totals {
			s.Counts[metric] += n
		}
		if _, ok := p.last["used_memory"]; ok {
			s.Gauges[record.RedisMemory] += p.last.number("used_memory")
		}
		breaks += p.breaks
		s.CPU += time.Duration(p.cpu * float64(time.Second))
		commands := p.totals[record.RedisCommands]
		busiest, p.reported = max(busiest, commands-p.reported), commands
		p.mu.Unlock()
	}
	m.busiest += busiest
	s.Counts[record.RedisBusiest] = m.busiest
	if !m.keyspace { // the reference service counts its own first lookups
		maps.DeleteFunc(s.Counts, func(metric record.Metric, _ int64) bool {
			return metric == record.RedisHits || metric == record.RedisMisses
		})
	}
	s.Breaks = breaksOfAll(s.Counts, breaks)
	s.Breaks[record.RedisCPU] = breaks
	return s
}

// breaksOfAll is Stats.Breaks for a server whose counters all break together.
func breaksOfAll(counts map[record.Metric]int64, breaks int) map[record.Metric]int {
	all := map[record.Metric]int{}
	for metric := range counts {
		all[metric] = breaks
	}
	return all
}
