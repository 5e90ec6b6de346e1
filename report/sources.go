package report

import (
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A plotted figure has a name in a plot's legend, and the count that it rests on.
type plotted struct {
	name   string
	metric record.Metric
}

// sourceLines says where each measured figure of a plot came from. Format 1, and shards
// merged from it, have one entry for all of a plot's figures, under sharedKey.
func (v *view) sourceLines(sharedKey string, figures ...plotted) string {
	figures = slices.DeleteFunc(slices.Clone(figures), func(f plotted) bool { return !v.anyMeasured(f.metric) })
	if len(figures) == 0 {
		return "Not measured. target.metrics says where to read it."
	}
	sources := v.Environment.Sources
	byMetric := v.Format > 1 && sources["hit_ratio"] == ""
	var lines []string
	for _, f := range figures {
		if source := sources[string(f.metric)]; source != "" && byMetric {
			lines = append(lines, "Source of “"+f.name+"”: "+source+".")
		}
	}
	if source := sources[sharedKey]; !byMetric && source != "" {
		lines = append(lines, "Source: "+source+".")
	}
	if len(lines) > 0 && v.variantsSet("target.metrics", "target.reference") {
		lines = append(lines, "These are the sources of the first variant; scenario.yaml has those of the others.")
	}
	return strings.Join(lines, "\n")
}

// served reports whether the target is a `cachedrill serve`, which takes no target.metrics.
func (v *view) served() bool {
	return v.Settings["target.reference"] == "true" || slices.Contains(v.Sets, "target.reference=true")
}

// variantsSet reports whether variants have their own values of these settings.
// The header's environment then describes only the first.
func (v *view) variantsSet(paths ...string) bool {
	if len(v.Variants) < 2 {
		return false
	}
	names := slices.Clone(v.Sets)
	for name := range v.Settings {
		names = append(names, name)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "variants.") &&
			slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(name, "."+path) })
	})
}
