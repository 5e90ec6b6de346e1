package meter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/record"
)

// A Redis adds up the INFO of several nodes. The zero value has none.
type Redis struct {
	// CountKeyspace adds the hits and misses of all the server's clients. The
	// reference service counts its own first lookups instead.
	CountKeyspace bool
	// SkipReplication leaves out the commands that replicas repeat and the bytes that are
	// sent to them, so that each of the service's counts once. Set it before adding nodes.
	SkipReplication bool
	// RoundTrip is how long a user's server took to answer before the load.
	RoundTrip time.Duration

	nodes []*node

	mu      sync.Mutex
	busiest int64 // the sum, over all readings, of the commands of the busiest node
}

// A node follows one node's counters across its restarts.
type node struct {
	poller
	addr            string
	info            func(context.Context) (string, error)
	server          *machine.Server // nil for a user's own
	skipReplication bool            // as in Redis

	mu       sync.Mutex
	last     resp.Info
	previous snapshot // the counters of last
	lastSize int      // of the reply that last came in, which the next one counts
	totals   map[record.Metric]int64
	cpu      float64
	breaks   int
	killed   time.Time // when we last killed or froze the node
	reported int64     // commands, at the last whole reading
}

// AddNode adds a node. info fetches its reply to INFO, and server is nil unless we started it.
func (m *Redis) AddNode(addr string, info func(context.Context) (string, error), server *machine.Server) {
	n := &node{addr: addr, info: info, server: server, totals: map[record.Metric]int64{}}
	n.skipReplication = m.SkipReplication
	if server != nil {
		server.BeforeStop = n.readBeforeStop
	}
	m.nodes = append(m.nodes, n)
}

// readBeforeStop reads a node that we are about to kill or freeze, so that what it
// counted since the last interval does not go with it.
func (n *node) readBeforeStop() {
	n.try(context.Background(), localWait/4, n.read)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.killed = time.Now()
}

// Start takes a first reading, however slow, and returns the version.
func (m *Redis) Start(ctx context.Context) (string, error) {
	for _, n := range m.nodes {
		if err := n.read(ctx); err != nil {
			return "", fmt.Errorf("reading INFO from Redis at %s: %w", n.addr, err)
		}
	}
	first := m.nodes[0].last
	if version, ok := first["valkey_version"]; ok {
		return "Valkey " + version, nil
	}
	return "Redis " + first["redis_version"], nil
}

// infoFields names the field of INFO behind each metric.
var infoFields = map[record.Metric]string{
	record.RedisCommands: "total_commands_processed", record.RedisBytes: "total_net_output_bytes",
	record.RedisExpired: "expired_keys", record.RedisEvicted: "evicted_keys",
	record.RedisHits: "keyspace_hits", record.RedisMisses: "keyspace_misses",
}

// replicationBytes is the part of total_net_output_bytes that went to replicas.
const replicationBytes = "total_net_repl_output_bytes"

func (n *node) read(ctx context.Context) error {
	asked := time.Now()
	text, err := n.info(ctx)
	if err != nil {
		return err
	}
	return n.add(text, asked, time.Now())
}

// add takes the node's next reply to INFO.
func (n *node) add(text string, asked, answered time.Time) error {
	fields := resp.ParseInfo(text)
	if len(fields) == 0 {
		return errors.New("the reply is empty")
	}
	now := redisSnapshot(fields, asked, answered)

	n.mu.Lock()
	defer n.mu.Unlock()
	how, exact := n.continuity(now)
	if !exact {
		n.breaks++
	}
	var ours map[record.Metric]int64 // our previous INFO, which the server counts like any command
	if how == continued {
		ours = map[record.Metric]int64{record.RedisCommands: 1, record.RedisBytes: int64(n.lastSize)}
	}
	growth := map[record.Metric]int64{}
	for metric, field := range infoFields {
		if _, ok := fields[field]; ok {
			growth[metric] = int64(now.growth(field, n.previous, how)) - ours[metric]
		}
	}
	if n.skipReplication {
		growth[record.RedisBytes] -= int64(now.growth(replicationBytes, n.previous, how))
		if wasReplica := n.last["role"] != "master" || how == fromZero; wasReplica && fields["role"] == "slave" {
			growth[record.RedisCommands] = 0
		}
	}
	for metric, more := range growth {
		n.totals[metric] += max(0, more)
	}
	switch {
	case now.id == n.previous.id && n.last != nil: // a reset leaves the processor time alone
		n.cpu += max(0, cpuSeconds(fields)-cpuSeconds(n.last))
	case how == fromZero:
		n.cpu += cpuSeconds(fields)
	}
	n.last, n.previous = fields, now
	n.lastSize = len(text) + len(fmt.Sprintf("$%d\r\n\r\n", len(text)))
	return nil
}

// continuity says how a snapshot follows the previous one, and whether the
// growth between them is known exactly.
func (n *node) continuity(now snapshot) (how continuity, exact bool) {
	sameProcess := now.id != "" && now.id == n.previous.id
	switch {
	case n.last == nil:
		return fromZero, true
	case sameProcess && now.fellSince(n.previous): // CONFIG RESETSTAT
		return fromZero, false
	case sameProcess:
		return continued, true
	case n.server != nil: // only we start anything at this address
		readAtItsEnd := !n.killed.IsZero() && n.killed.Sub(n.previous.answered) < localWait
		return fromZero, readAtItsEnd
	}
	how = now.follows(n.previous)
	if how == continued && now.fellSince(n.previous) {
		how = unrelated // with no run_id, a reset cannot be told from a failover
	}
	return how, how == continued
}

func cpuSeconds(i resp.Info) float64 { return i.Number("used_cpu_sys") + i.Number("used_cpu_user") }

func redisSnapshot(i resp.Info, asked, answered time.Time) snapshot {
	s := snapshot{id: i["run_id"], uptime: -1, asked: asked, answered: answered, values: map[string]float64{}}
	if _, ok := i["uptime_in_seconds"]; ok {
		s.uptime = time.Duration(i.Number("uptime_in_seconds")) * time.Second
	}
	for _, field := range infoFields {
		s.values[field] = i.Number(field)
	}
	s.values[replicationBytes] = i.Number(replicationBytes)
	// This one grows slowly, so it shows a reset that the others have already outgrown.
	s.values["total_connections_received"] = i.Number("total_connections_received")
	return s
}

// Stats reads every node at once, in a bounded time whatever their state.
func (m *Redis) Stats(ctx context.Context) Stats {
	var reading sync.WaitGroup
	var silent atomic.Bool
	stopped := false
	for _, n := range m.nodes {
		// A node that we killed or froze does nothing, so its counts stand.
		if n.server != nil && !n.server.Running() {
			stopped = true
			continue
		}
		wait := localWait
		if n.server == nil {
			wait = max(localWait+2*m.RoundTrip, externalWait)
		}
		reading.Go(func() {
			answered := n.try(ctx, wait, n.read)
			if !answered {
				silent.Store(true)
			}
		})
	}
	reading.Wait()
	if silent.Load() || len(m.nodes) == 0 {
		return Stats{}
	}
	s := m.sum()
	if stopped {
		s.Gauges = nil
	}
	return s
}

func (m *Redis) sum() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := Stats{Counts: map[record.Metric]int64{}, Gauges: map[record.Metric]float64{}}
	var busiest int64
	breaks := 0
	for _, n := range m.nodes {
		n.mu.Lock()
		for metric, total := range n.totals {
			s.Counts[metric] += total
		}
		if _, ok := n.last["used_memory"]; ok {
			s.Gauges[record.RedisMemory] += n.last.Number("used_memory")
		}
		breaks += n.breaks
		s.CPU += time.Duration(n.cpu * float64(time.Second))
		commands := n.totals[record.RedisCommands]
		busiest = max(busiest, commands-n.reported)
		n.reported = commands
		n.mu.Unlock()
	}
	m.busiest += busiest
	s.Counts[record.RedisBusiest] = m.busiest
	if !m.CountKeyspace {
		delete(s.Counts, record.RedisHits)
		delete(s.Counts, record.RedisMisses)
	}
	s.Breaks = breaksOfAll(s.Counts, breaks)
	s.Breaks[record.RedisCPU] = breaks
	return s
}
