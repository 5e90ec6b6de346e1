package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cachedrill/cachedrill/units"
)

// Memory lowers a node's maxmemory. Redis then evicts keys or refuses writes,
// as its eviction policy says.
type Memory struct {
	Keep      *units.Ratio `yaml:"keep" doc:"The limit, as a share of the memory that the data takes at that moment. The default is 50%."`
	MaxMemory units.Size   `yaml:"maxmemory" max:"1024GiB" doc:"The limit as a size, in place of keep."`
}

var _ fault = (*Memory)(nil)

// Check allows one way of giving the limit.
func (m Memory) Check() error {
	if m.Keep != nil && m.MaxMemory > 0 {
		return errors.New("give keep or maxmemory, not both")
	}
	return nil
}

func (*Memory) describe(subject string) traits {
	return traits{label: subject + " memory squeezed", needs: needsProcess}
}

func (m *Memory) apply(ctx context.Context, s scene) (lift, error) {
	n, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	limit, err := m.limit(ctx, n)
	if err != nil {
		return nil, fmt.Errorf("reading the memory of %s: %w", n.Name, err)
	}
	return n.demand(ctx, func() { n.squeezes = append(n.squeezes, limit) }, func() {
		i := slices.Index(n.squeezes, limit)
		n.squeezes = slices.Delete(n.squeezes, i, i+1)
	})
}

func (m *Memory) limit(ctx context.Context, n *Node) (int64, error) {
	if m.MaxMemory > 0 {
		return int64(m.MaxMemory), nil
	}
	keep := 0.5
	if m.Keep != nil {
		keep = float64(*m.Keep)
	}
	info := n.Client.InfoMap(ctx, "memory")
	if info.Err() != nil {
		return 0, info.Err()
	}
	field := func(name string) int64 {
		bytes, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64) // absent is 0
		return bytes
	}
	// Redis cannot evict its own overhead, so that part is not squeezed.
	counted := field("used_memory") - field("mem_not_counted_for_evict")
	return max(1, counted-int64((1-keep)*float64(field("used_memory_dataset")))), nil
}
