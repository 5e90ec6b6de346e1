package record

import "slices"

// Not every record holds every kind of evidence. The methods here say which it does, so that
// code which judges or draws a record asks for the fact that it needs, and never whose service
// was tested. Today most of the facts follow from whether cachedrill built the service itself.

// The values of Environment's fields that have a meaning.
const (
	ReferenceService = "reference" // Service, when cachedrill ran its own
	DirectLink       = "direct"    // Link, when the generator called the service in its own process
	HTTPLink         = "http"

	WireSource = "the wire" // in Sources, for a figure that a proxy counted

	// The values of DBThrottle.
	ThrottleCgroup  = "cgroup"
	ThrottleDocker  = "docker"
	ThrottleSignals = "signals" // SIGSTOP and SIGCONT
)

func (e Environment) isReference() bool { return e.Service == "" || e.Service == ReferenceService }

// InProcess reports whether the service shared the generator's process, whose CPU and memory then include it.
func (e Environment) InProcess() bool { return e.Link == DirectLink }

// SharesMachine reports whether the service is known to have run on the generator's machine,
// as a part of the drill. What starves that machine then starves the service.
func (e Environment) SharesMachine() bool { return e.isReference() }

// SizedConnections reports whether the run chose the generator's connections to suit the
// service. If not, their cap may have shaped the load that the service saw.
func (e Environment) SizedConnections() bool { return e.isReference() }

// ServiceKind is what two records must agree on about their service. Its address may differ.
func (e Environment) ServiceKind() string {
	if e.isReference() {
		return ReferenceService
	}
	return "your own"
}

// KnowsServers reports whether Redis, DB and Link describe what the service ran on, and
// whether Scale applied to the service's pools and limits as well as to the load.
func (e Environment) KnowsServers() bool { return e.isReference() }

// KnowsMitigations reports whether each variant lists all that protects the service.
// If not, an empty list means that they are unknown.
func (e Environment) KnowsMitigations() bool { return e.isReference() }

// ChecksAnswers reports whether each answer was checked against the data. If not, nothing is
// known to be stale, and a 404 may be a lost route as well as an absent key.
func (e Environment) ChecksAnswers() bool { return e.isReference() }

// HasBuiltInCounters reports whether the service handed over its own counters, and not the
// Sources. A counter that is missing then belongs to a feature that was off.
func (e Environment) HasBuiltInCounters() bool { return e.isReference() }

// ReadsOnWire reports whether a figure was counted by a proxy. It then leaves out whatever the
// service did not send, such as the lookups that an open breaker skipped.
func (e Environment) ReadsOnWire(m Metric) bool { return e.Sources[string(m)] == WireSource }

// OwnService reports whether the target was the user's, not the reference one.
// It is for users of the Go API; cachedrill's own code asks for one of the facts above.
func (h *Header) OwnService() bool { return !h.Environment.isReference() }

// Measures reports false for what a record holds as 0 though nothing looked:
// only an answer that is checked against the data can be called stale.
func (h *Header) Measures(m Metric) bool {
	aboutStaleness := m == Stale || m == StaleMax
	return !aboutStaleness || h.Environment.ChecksAnswers()
}

// TargetIsServe reports whether the target was a `cachedrill serve` that ran elsewhere.
// It supplies its own figures, and takes no target.metrics.
func (h *Header) TargetIsServe() bool {
	return h.Settings["target.reference"] == "true" || slices.Contains(h.Sets, "target.reference=true")
}

// AsksForAbsentKeys reports whether a stream's keys were chosen so as not to exist.
func (h *Header) AsksForAbsentKeys(stream string) bool {
	_, absent := h.Settings["traffic."+stream+".keys.absent"]
	return absent
}

// CountsStatuses reports whether HTTP statuses, causes and resent requests were counted in a
// run, given the window of all of it. The direct link has none, and format 1 recorded none.
func (h *Header) CountsStatuses(wholeRun *Window) bool {
	switch {
	case h.Environment.InProcess():
		return false
	case wholeRun.Statuses() != nil || wholeRun.Causes() != nil:
		return true
	}
	// Any of these would have left a status or a cause. The format alone does not
	// tell, since shards of format 1 may have been merged into a newer record.
	return h.Format > 1 && wholeRun.Count(OK, NotFound, Degraded, Wrong, Failed) == 0
}
