package chaos

import (
	"context"
	"slices"
	"time"
)

// roleTimeout is short, since the reading of the wire's figures waits for the answer.
const roleTimeout = 50 * time.Millisecond

// A Succession follows which primaries have been replaced, in a Redis that the run started.
// The roles in a user's own are not known, so none of its nodes is ever replaced. Nor is any on a nil Succession.
type Succession struct {
	targets    *Targets
	primaries  []*Node // of each shard, when last asked
	successors map[*Node]*Node
}

// NewSuccession starts from the roles that the nodes were started in.
func NewSuccession(targets *Targets) *Succession {
	return &Succession{targets: targets, primaries: slices.Clone(targets.Redis), successors: map[*Node]*Node{}}
}

// Update asks for the present primaries. If there is no answer, the last ones stand.
func (s *Succession) Update(ctx context.Context) {
	if s == nil || s.targets.Sentinel == nil && s.targets.Shards == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, roleTimeout)
	defer cancel()
	names, err := s.targets.primaries(ctx)
	if err != nil {
		return
	}
	for shard, name := range names {
		found, err := findNode(s.targets.Redis, name)
		if err == nil && found[0] != s.primaries[shard] {
			s.successors[s.primaries[shard]] = found[0]
			s.primaries[shard] = found[0]
			delete(s.successors, found[0])
		}
	}
}

// IsReplaced reports whether another node was promoted in this one's place, and the service has used it.
// A service that does not follow a failover is still cut off.
func (s *Succession) IsReplaced(n *Node) bool {
	if s == nil {
		return false
	}
	successor := s.successors[n]
	return successor != nil && successor.Worked()
}
