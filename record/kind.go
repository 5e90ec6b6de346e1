package record

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Kind says how a metric is measured, and so how it can be judged.
type Kind int

// The kinds.
const (
	Unknown     Kind = iota
	StreamCount      // per stream
	ServerCount      // for the whole service
	StreamRatio
	ServerRatio
	Latency // a duration, per stream
	Gauge
	OfFault
	ServerLatency // the mean time that a server took to answer
)

var percentileName = regexp.MustCompile(`^p(\d{1,2}(\.\d{1,6})?|999)$`)

// Percentile gives 99.9 for p99.9, and for p999 as result.json spells it.
func (m Metric) Percentile() (float64, bool) {
	switch {
	case m == Max:
		return 100, true
	case m == "p999":
		return 99.9, true
	case !strings.HasPrefix(string(m), "p") || !percentileName.MatchString(string(m)):
		return 0, false
	}
	p, err := strconv.ParseFloat(string(m[1:]), 64)
	return p, err == nil
}

// Kind classifies the metric.
func (m Metric) Kind() Kind {
	_, percentile := m.Percentile()
	switch {
	case percentile || m == Mean || m == StaleMax:
		return Latency
	case slices.Contains(StreamCounts, m):
		return StreamCount
	case slices.Contains(ServerCounts, m) || m == DBWanted:
		return ServerCount
	case m == Availability:
		return StreamRatio
	case m == LocalHitRatio || m == RedisHitRatio:
		return ServerRatio
	case m == RedisLatency || m == DBLatency:
		return ServerLatency
	case slices.Contains(Gauges, m):
		return Gauge
	case slices.Contains(faultMetrics, m):
		return OfFault
	}
	return Unknown
}

// Unit is what the metric's values measure.
func (m Metric) Unit() Unit {
	switch kind := m.Kind(); {
	case kind == Latency || kind == ServerLatency || m == Recovery || m == RedisRecovery:
		return Seconds
	case kind == StreamRatio || kind == ServerRatio || m == DBCPU:
		return Share
	case m == HarnessMemory || m == ServiceMemory || m == RedisMemory:
		return Bytes
	}
	return Number
}

// allMetrics lists every metric, with the usual percentiles standing for all.
func allMetrics() []Metric {
	derived := []Metric{
		"p50", "p90", "p99", "p99.9", Max, Mean, StaleMax, Availability, LocalHitRatio, RedisHitRatio, DBWanted,
		RedisLatency, DBLatency,
	}
	return slices.Concat(derived, StreamCounts, ServerCounts, Gauges, faultMetrics)
}

// IsLatency reports whether the metric is how long answers took.
func (m Metric) IsLatency() bool { return m.Kind() == Latency && m != StaleMax }

// IsCPU reports whether the metric is cores in use, which is judged by its mean.
func (m Metric) IsCPU() bool {
	return m == HarnessCPU || m == ServiceCPU || m == RedisCPU || m == DBCores || m == DBCPULimit ||
		slices.Contains(machineGauges, m)
}

// IsFromCounters reports whether the metric is worked out from the counters of a service or its servers.
func (m Metric) IsFromCounters() bool {
	kind := m.Kind()
	return kind == ServerCount || kind == ServerRatio || kind == ServerLatency
}

// IsCount reports whether the metric has a total and a rate.
func (m Metric) IsCount() bool { return m.Kind() == StreamCount || m.Kind() == ServerCount }
