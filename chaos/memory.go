package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/units"
)

// Memory lowers a node's maxmemory. Redis then evicts keys or refuses writes,
// as its eviction policy says.
type Memory struct {
	Keep      *units.Ratio `yaml:"keep" doc:"The limit, as a share of the memory that the data takes at that moment. The default is 50%."`
	MaxMemory units.Size   `yaml:"maxmemory" max:"1024GiB" doc:"The limit as a size, in place of keep."`
}

// Check allows one way of giving the limit.
func (m Memory) Check() error {
	if m.Keep != nil && m.MaxMemory > 0 {
		return errors.New("give keep or maxmemory, not both")
	}
	return nil
}

func (Memory) describe(subject string) traits {
	return traits{label: subject + " memory squeezed", needs: needsProcess}
}

func (m Memory) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	n, err := fc.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	var limit int64
	err = n.whileRunning(func() (err error) {
		limit, err = m.limit(ctx, n)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("limiting the memory of %s: %w", n.Name, err)
	}
	add := func() { n.memoryLimits = append(n.memoryLimits, limit) }
	remove := func() {
		i := slices.Index(n.memoryLimits, limit)
		n.memoryLimits = slices.Delete(n.memoryLimits, i, i+1)
	}
	return n.changeState(ctx, add, remove)
}

func (m Memory) limit(ctx context.Context, n *Node) (int64, error) {
	if m.MaxMemory > 0 {
		return int64(m.MaxMemory), nil
	}
	keep := 0.5
	if m.Keep != nil {
		keep = float64(*m.Keep)
	}
	text, err := n.command(ctx, "INFO", "memory")
	if err != nil {
		return 0, err
	}
	info := resp.ParseInfo(text)
	// Redis cannot evict its own overhead, so only the data is reduced.
	counted := info.Number("used_memory") - info.Number("mem_not_counted_for_evict")
	toEvict := (1 - keep) * info.Number("used_memory_dataset")
	return max(1, int64(counted)-int64(toEvict)), nil
}
