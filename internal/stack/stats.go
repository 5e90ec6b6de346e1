package stack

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

// Stats is a reading of a server, summed over its nodes. What could not be
// read is absent: everything is, if a node that should answer did not.
type Stats struct {
	// Counts never go down, even across a restart.
	Counts map[record.Metric]int64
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
	lastSize int // of the reply that last came in, which the next one counts
	totals   map[record.Metric]int64
	cpu      float64
	reported int64 // commands, at the last whole reading
}

func (m *meter) add(client *redis.Client, s *server) {
	p := &probe{client: client, server: s, totals: map[record.Metric]int64{}}
	if s != nil {
		s.lastLook = func() { p.try(context.Background(), statsWait/4, p.read) }
	}
	m.probes = append(m.probes, p)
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
	text, err := p.client.Info(ctx).Result()
	if err != nil {
		return err
	}
	now := parseInfo(text)
	if len(now) == 0 {
		return errors.New("the reply is empty")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.last
	ours := map[record.Metric]int64{record.RedisCommands: 1, record.RedisBytes: int64(p.lastSize)}
	if now["run_id"] != before["run_id"] {
		before, ours = nil, nil
	}
	growth := func(field string) float64 {
		if now.number(field) < before.number(field) { // CONFIG RESETSTAT
			return now.number(field)
		}
		return now.number(field) - before.number(field)
	}
	for metric, field := range infoFields() {
		if _, ok := now[field]; ok {
			p.totals[metric] += max(0, int64(growth(field))-ours[metric])
		}
	}
	p.cpu += growth("used_cpu_sys") + growth("used_cpu_user")
	p.last, p.lastSize = now, len(text)+len(fmt.Sprintf("$%d\r\n\r\n", len(text)))
	return nil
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
		reading.Go(func() {
			if !p.try(ctx, m.wait, p.read) {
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
	for _, p := range m.probes {
		p.mu.Lock()
		for metric, n := range p.totals {
			s.Counts[metric] += n
		}
		if _, ok := p.last["used_memory"]; ok {
			s.Gauges[record.RedisMemory] += p.last.number("used_memory")
		}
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
	return s
}
