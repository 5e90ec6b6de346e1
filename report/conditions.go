package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

var linkDescriptions = map[string]string{
	record.DirectLink: "direct: the generator calls the service in its own process; " +
		"Redis and the database are behind sockets",
	record.HTTPLink: "http: the service is another process",
}

var throttleDescriptions = map[string]string{
	record.ThrottleCgroup:  "a cgroup",
	record.ThrottleDocker:  "Docker's limit on the container",
	record.ThrottleSignals: "SIGSTOP and SIGCONT, whose pauses are longer than a cgroup's and add to latency",
}

// conditionsLine is the conditions of the run, in one line.
func (v *view) conditionsLine() string {
	e := v.Environment
	parts := []string{"over " + strings.ToUpper(e.Link)}
	if e.KnowsServers() {
		parts = []string{e.Link + " link", "Redis " + e.Redis, "database " + e.DB}
	}
	if e.DBThrottle != "" {
		parts = append(parts, "CPU limit by "+e.DBThrottle)
	}
	if e.KnowsServers() || e.Scale != 1 {
		parts = append(parts, fmt.Sprintf("scale %g", e.Scale))
	}
	parts = append(parts, fmt.Sprint("seed ", v.Seed))
	if v.Shard.Count > 1 {
		parts = append(parts, fmt.Sprintf("shard %d of %d", v.Shard.Index, v.Shard.Count))
	}
	return strings.Join(parts, " · ")
}

// variantSettings gives each variant's mitigations and servers, if the record knows them.
func (v *view) variantSettings() section {
	s := section{title: "Variants"}
	if !v.Environment.KnowsServers() {
		s.table = document.NewTable("variant", "generator lag p99")
		for _, variant := range v.variants {
			s.table.Add(document.Text(variant.Name), lagCell(variant))
		}
		return s
	}
	s.table = document.NewTable("variant", "mitigations", "Redis", "database")
	s.table.Columns = append(s.table.Columns, document.Column{Title: "generator lag p99", Numeric: true})
	for _, variant := range v.variants {
		database := "not modelled"
		if capacity := variant.DBCapacity(); capacity > 0 {
			database = fmt.Sprintf("%d connections ÷ %s = %s/s",
				variant.DBConnections, format.Duration(variant.DBQueryTime), format.Number(capacity))
			s.caption = "A database with a query time is modelled: each query is real, and holds a connection for that time, " +
				"so it saturates by queueing. Busy connections show how full it is; the real server's CPU does not."
		} else if variant.DBCPU > 0 {
			database = fmt.Sprintf("%d connections to %g cores, running real product pages",
				variant.DBConnections, variant.DBCPU)
		} else if variant.DBConnections > 0 {
			database = fmt.Sprintf("%d connections to the bare server", variant.DBConnections)
		}
		mitigations := cmp.Or(strings.Join(variant.Mitigations, ", "), "none")
		redis := cmp.Or(variant.Topology, v.Environment.Redis)
		if variant.Replicas {
			redis += " with replicas"
		}
		cells := document.Texts(variant.Name, mitigations, redis, database)
		s.table.Add(append(cells, lagCell(variant))...)
	}
	return s
}

func lagCell(variant *variantView) document.Span {
	lag := variant.windows.whole().Lag()
	if lag.IsZero() {
		return figureCell(format.NoData)
	}
	return figureCell(format.Duration(lag.Percentile(99)))
}

func (v *view) conditions() section {
	e := v.Environment
	table := document.NewTable("what", "as it was run")
	add := func(name, text string) {
		if text != "" {
			table.AddText(name, text)
		}
	}
	// The header describes the first variant's target.
	qualifier := func(settings ...string) string {
		if v.variantsOverride(settings...) {
			return " (first variant)"
		}
		return ""
	}
	add("service"+qualifier("target.url"), e.Service)
	if e.KnowsServers() {
		add("link", cmp.Or(linkDescriptions[e.Link], e.Link))
		add("Redis", e.Redis)
		add("database", e.DB)
		add("database's CPU limit", cmp.Or(throttleDescriptions[e.DBThrottle], e.DBThrottle))
	}
	add("scale", scaleDescription(e))
	if !e.HasBuiltInCounters() {
		for _, name := range slices.Sorted(maps.Keys(e.Sources)) {
			add("source of "+name+qualifier("target.metrics", "target.reference"), e.Sources[name])
		}
	}
	add("timing", fmt.Sprintf("%v a run, in intervals of %v; timeout %v", v.Duration, v.Interval, v.Timeout))
	add("seed", fmt.Sprint(v.Seed))
	add("changed by --set", strings.Join(v.Sets, ", "))
	if len(v.Runs) > 0 {
		add("started", v.Runs[0].At.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	add("generator's machine", fmt.Sprintf("%s, %d cores, %s", e.CPU, e.Cores, e.OS))
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(e.Versions)) {
		versions = append(versions, name+" "+e.Versions[name])
	}
	add("versions", strings.Join(versions, ", "))
	add("scenario hash", v.Hash)
	return section{title: "Conditions", table: table}
}

func scaleDescription(e record.Environment) string {
	switch {
	case e.Scale == 1 && e.KnowsServers():
		return "1"
	case e.Scale == 1:
		return ""
	case e.KnowsServers():
		return fmt.Sprintf("%g: rates, key counts, pool sizes and rate limits are the scenario's times this", e.Scale)
	}
	return fmt.Sprintf("%g: the load is the scenario's times this", e.Scale)
}
