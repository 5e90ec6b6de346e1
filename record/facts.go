package record

import "slices"

// Not every record holds every kind of evidence. The methods here say which it does, so that
// code which judges or draws a record asks for the fact that it needs, and never whose service
// was tested. Today most of the facts follow from whether cachedrill built the service itself.

// ReferenceService is Environment.Service when cachedrill ran its own service.
const ReferenceService = "reference"

func (e Environment) isReference() bool { return e.Service == "" || e.Service == ReferenceService }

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

// OwnService reports whether the target was the user's, not the reference one.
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

// CountsStatuses reports whether HTTP statuses, causes and resent requests were counted in a
// run, given the window of all of it. The direct link has none, and format 1 recorded none.
func (h *Header) CountsStatuses(wholeRun *Window) bool {
	switch {
	case h.Environment.Link == "direct":
		return false
	case wholeRun.Statuses() != nil || wholeRun.Causes() != nil:
		return true
	}
	// Any of these would have left a status or a cause. The format alone does not
	// tell, since shards of format 1 may have been merged into a newer record.
	return h.Format > 1 && wholeRun.Count(OK, NotFound, Degraded, Wrong, Failed) == 0
}
