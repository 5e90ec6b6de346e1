package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/units"
)

// CPU takes most of a server's processor time away, as a noisy neighbour, a backup or spent burst credits do.
type CPU struct {
	Keep units.Ratio `yaml:"keep" default:"25%" min:"5%" max:"99%" doc:"The share of database.cpu that the server keeps."`
}

// A CPULimit holds a server to an allowance of processor time.
type CPULimit interface {
	// Squeeze leaves the server a share of its allowance; 1 gives it all back.
	Squeeze(ctx context.Context, keep float64) error
}

// Check has nothing to reject.
func (CPU) Check() error { return nil }

func (CPU) describe(subject string) traits {
	return traits{label: subject + " CPU squeezed", needs: needsProcess, supportedBy: func(can Abilities) error {
		if !can.Database.CPULimited {
			return errors.New("the database has no allowance to squeeze; give every variant one with database.cpu")
		}
		return nil
	}}
}

func (c CPU) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	n, err := fc.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	keep := float64(c.Keep)
	add := func() { n.cpuShares = append(n.cpuShares, keep) }
	remove := func() {
		i := slices.Index(n.cpuShares, keep)
		n.cpuShares = slices.Delete(n.cpuShares, i, i+1)
	}
	return n.changeState(ctx, add, remove)
}

// limitCPU leaves the node the lowest share in force, or gives it its whole allowance back.
func (n *Node) limitCPU(ctx context.Context) error {
	keep := 1.0
	if len(n.cpuShares) > 0 {
		keep = slices.Min(n.cpuShares)
	} else if !n.cpuSqueezed {
		return nil
	}
	if err := n.CPU.Squeeze(ctx, keep); err != nil {
		return fmt.Errorf("squeezing the CPU of %s: %w", n.Name, err)
	}
	n.cpuSqueezed = len(n.cpuShares) > 0
	return nil
}
