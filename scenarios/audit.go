package scenarios

import (
	"errors"
	"slices"

	"github.com/cachedrill/cachedrill/internal/settings"
)

// timelineKeys say what happens during a drill, and how it is judged. An audit's checks decide that themselves.
var timelineKeys = []string{"faults", "phases", "expect", "abort", "settle"}

// AuditDuration stands in for a duration that is left out. An audit sends no load for that time, but reads the
// traffic's peak rate within it. It is the longest allowed, so that no ramp or trace is cut short.
const AuditDuration = "24h"

// ForAudit returns a copy without the timeline: faults, phases, expectations, abort rules and settle.
// Retries and ttl_scale go too, since they would change what the checks measure.
// It needs no duration. Its traffic is unchanged, since the peak of that is the service's real load.
func (d Document) ForAudit() Document {
	d.tree, d.original = withoutTimeline(d.tree), withoutTimeline(d.original)
	for _, name := range d.tree.At("variants").Keys() {
		d.tree = d.tree.With(withoutTimeline(d.tree.At("variants", name)), "variants", name)
	}
	return d.withAuditDuration()
}

// withoutTimeline edits the top level or a variant.
func withoutTimeline(tree *settings.Tree) *settings.Tree {
	tree = tree.Without(timelineKeys...).Without("retries")
	if redis := tree.At("proxies", "redis"); redis != nil {
		tree = tree.With(redis.Without("ttl_scale"), "proxies", "redis")
	}
	if tree.At("cache", "preload", "steady") != nil { // it names a phase
		tree = tree.With(settings.Text("", "steady"), "cache", "preload")
	}
	return tree
}

func (d Document) withAuditDuration() Document {
	if d.tree.At("duration") == nil {
		// A short interval would divide this duration into more than a record may hold.
		d.tree = d.tree.Without("interval").With(settings.Text("", AuditDuration), "duration")
	}
	return d
}

// checkAudit refuses the settings that would silently do nothing beside audit.
func (s *Scenario) checkAudit(v Variant) error {
	if v.tree.At("audit") == nil {
		if s.AuditRate != 0 {
			return v.ErrorAt(errors.New("goes with audit"), "audit_rate")
		}
		return nil
	}
	if len(s.Audit) == 0 || slices.Contains(s.Audit, "") {
		return v.ErrorAt(errors.New("takes the names of checks, such as [stampede, redis_down]"), "audit")
	}
	for _, key := range timelineKeys {
		if v.tree.At(key) != nil {
			return v.ErrorAt(errors.New("does not go with audit, whose checks run in place of a timeline"), key)
		}
	}
	if v.Target == nil {
		return v.ErrorAt(errors.New("needs a target, the service to audit"), "audit")
	}
	return nil
}
