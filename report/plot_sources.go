package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A legendEntry is a line of a plot, and the count that it rests on.
type legendEntry struct {
	name   string
	metric record.Metric
}

// sourcesFooter says where each measured figure of a plot came from. Format 1, and shards
// merged from it, have one entry for all of a plot's figures, under sharedKey.
func (v *view) sourcesFooter(sharedKey string, entries []legendEntry) string {
	entries = slices.DeleteFunc(entries, func(e legendEntry) bool { return !v.anyMeasured(e.metric) })
	if len(entries) == 0 {
		return "Not measured. Give the server a proxy, or name a source under target.metrics."
	}
	sources := v.Environment.Sources
	var lines []string
	if byMetric := v.Format > 1 && sources["hit_ratio"] == ""; byMetric {
		for _, e := range entries {
			if source := v.sourceOf(e.metric); source != "" {
				lines = append(lines, "Source of “"+e.name+"”: "+source+".")
			}
		}
	} else if source := sources[sharedKey]; source != "" {
		lines = append(lines, "Source: "+source+".")
	}
	if len(lines) > 0 && v.variantsOverride("target.metrics", "target.reference") {
		lines = append(lines, "These are the sources of the first variant; scenario.yaml has those of the others.")
	}
	return strings.Join(lines, "\n")
}

// sourceOf is empty if the record does not say. It names a source for db_not_found only
// if that is a Prometheus series, and the wire is the only other.
func (v *view) sourceOf(m record.Metric) string {
	source := v.Environment.Sources[string(m)]
	if source == "" && m == record.DBNotFound {
		return record.WireSource
	}
	return source
}

// variantsOverride reports whether variants have their own values of these settings.
// The header's environment then describes only the first.
func (v *view) variantsOverride(paths ...string) bool {
	if len(v.Variants) < 2 {
		return false
	}
	names := slices.AppendSeq(slices.Clone(v.Sets), maps.Keys(v.Settings))
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "variants.") &&
			slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(name, "."+path) })
	})
}
