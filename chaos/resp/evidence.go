package resp

import (
	"regexp"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

var healthCheckKey = regexp.MustCompile(`(?i)` + usage.HealthCheckWords + `|(^|[^a-z])(ping|probe)([^a-z]|$)`)

// purposeOf tells a key that is named like a health check's from the others.
func purposeOf(key []byte) usage.Purpose {
	if healthCheckKey.Match(key) {
		return usage.Uncertain
	}
	return usage.Work
}

// recordKey tells a tracker, if there is one, of a command on a key.
func recordKey(tracker *usage.Tracker, key []byte) {
	if tracker != nil && !tracker.HasWork() { // spares the match
		tracker.Record(purposeOf(key))
	}
}

// lastKey returns the latest key of the command that is being read, or nil if none was kept.
func (o *observer) lastKey() []byte {
	if o.request.command.keys == 0 {
		return nil
	}
	names := o.waiting.names.items
	return names[len(names)-o.waiting.lastKey().length:]
}

// ScaledTTLs adds up the TTLs that Config.TTLScale has changed, on any number of proxies.
type ScaledTTLs struct {
	Count atomic.Int64
	Usage *usage.Tracker // is told whose they were
}
