package system

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
)

// An outageTracker adds up, reading by reading, how the proxies of one server have turned clients away.
type outageTracker struct {
	succession *chaos.Succession // tells a dead Redis node that no longer matters; nil for a database

	failedDials int64
	downTime    time.Duration // nodes that are down together count once
	refusals    int           // how many readings have found that clients were turned away

	resets  uint64
	timeCut map[*chaos.Node]time.Duration
}

func (t *outageTracker) update(ctx context.Context, nodes []*chaos.Node) {
	var failedDials int64
	var resets uint64
	for _, node := range nodes {
		failedDials += node.Proxy.FailedDials()
		resets += node.Proxy.Resets()
	}
	wasCut := t.addDownTime(nodes)
	if wasCut {
		t.succession.Update(ctx)
	}
	if wasCut || failedDials != t.failedDials || resets != t.resets {
		t.refusals++
	}
	t.failedDials, t.resets = failedDials, resets
}

// addDownTime reports whether a node that the service uses has refused connections since the last reading.
func (t *outageTracker) addDownTime(nodes []*chaos.Node) (wasCut bool) {
	if t.timeCut == nil {
		t.timeCut = map[*chaos.Node]time.Duration{}
	}
	var longest time.Duration
	for _, node := range nodes {
		total := node.Proxy.TimeCut()
		since := total - t.timeCut[node]
		t.timeCut[node] = total
		isIdle := !node.IsEntry() && !node.Worked() // such a replica's death is no outage
		if since == 0 || isIdle {
			continue
		}
		wasCut = true
		if !t.succession.IsReplaced(node) { // nor is an old primary's, though a client may still be trying it
			longest = max(longest, since)
		}
	}
	t.downTime += longest
	return wasCut
}
