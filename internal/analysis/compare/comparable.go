package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// maxListed keeps the refusal of two unrelated scenarios readable.
const maxListed = 10

// checkComparable refuses sides that differ in anything but what is being
// compared, which it lists in Changes.
func (r *Result) checkComparable(base, next Side, matches []match) error {
	a, b := &base.Record.Header, &next.Record.Header
	conflicts := differences("", conditions(a), conditions(b))
	for _, side := range []Side{base, next} {
		if shard := side.Record.Shard; shard.Count > 1 {
			conflicts = append(conflicts, fmt.Sprintf("%s is one shard of %d; merge them first", side.Label, shard.Count))
		}
	}
	if old, now := a.Environment.DBThrottle, b.Environment.DBThrottle; old != "" && now != "" && old != now {
		conflicts = append(conflicts, fmt.Sprintf("database's CPU limit: %s → %s", old, now))
	}
	conflicts = append(conflicts, sourceDifferences(a, b)...)
	conflicts = append(conflicts, differences("", sharedSettings(a), sharedSettings(b))...)
	conflicts = append(conflicts, r.inputDifferences(base, next)...)
	r.Changes = differences("--set ", setValues(a), setValues(b))
	for _, m := range matches {
		olds, news := variantSettings(a, m.base), variantSettings(b, m.next)
		if m.base == m.next {
			conflicts = append(conflicts, differences("variants."+m.base+".", olds, news)...)
		} else {
			r.Changes = append(r.Changes, differences("", olds, news)...)
		}
	}
	r.Changes = append(r.Changes, differences("version of ", a.Environment.Versions, b.Environment.Versions)...)
	if old, now := machine(a), machine(b); old != now {
		r.note("The sides ran on different machines (%s, and %s), which alone can change latency.", old, now)
	}
	if len(conflicts) == 0 {
		return nil
	}
	if more := len(conflicts) - maxListed; more > 0 {
		conflicts = append(conflicts[:maxListed], fmt.Sprintf("and %d more differences", more))
	}
	return errors.New(strings.Join(conflicts, "\n"))
}

// conditions are the facts of a run that both sides must share, by name.
func conditions(h *record.Header) map[string]string {
	e := h.Environment
	return map[string]string{
		"scenario": h.Scenario, "scale": fmt.Sprint(e.Scale), "redis server": e.Redis, "database server": e.DB,
		"link": e.Link, "service": e.ServiceKind(), "streams": fmt.Sprintf("%q", slices.Sorted(slices.Values(h.Streams))),
	}
}

// sourceDifferences lists the figures that the sides took from different places. A
// figure that one side lacks is left to its row, and each format words its sources its own way.
func sourceDifferences(a, b *record.Header) []string {
	if a.Format != b.Format {
		return nil
	}
	return differencesInBoth("source of ", a.Environment.Sources, b.Environment.Sources)
}

// inputDifferences lists the streams whose key file or trace held something else.
// Where only one side has a file, the setting that names it differs, and is dealt with as such.
func (r *Result) inputDifferences(base, next Side) []string {
	for _, side := range []Side{base, next} {
		if base.Record != next.Record && len(side.Record.Inputs) == 0 && readsFiles(&side.Record.Header) {
			r.note("%s does not record what its key files and traces held, so that was not checked.", side.Label)
		}
	}
	return differencesInBoth("contents of the key file or trace of stream ", base.Record.Inputs, next.Record.Inputs)
}

// readsFiles reports whether any stream takes its keys from a file or a trace.
func readsFiles(h *record.Header) bool {
	for path := range h.Settings {
		namesFile := strings.HasSuffix(path, ".keys.file") || strings.Contains(path, ".keys.trace")
		if namesFile && strings.HasPrefix(path, "traffic.") {
			return true
		}
	}
	return false
}

// differencesInBoth is differences for the names that both sides have.
func differencesInBoth(prefix string, old, now map[string]string) []string {
	oldShared, nowShared := map[string]string{}, map[string]string{}
	for name, value := range old {
		if other, ok := now[name]; ok {
			oldShared[name], nowShared[name] = value, other
		}
	}
	return differences(prefix, oldShared, nowShared)
}

func machine(h *record.Header) string {
	return fmt.Sprintf("%s, %d cores of %s", h.Environment.OS, h.Environment.Cores, h.Environment.CPU)
}

// sharedSettings returns the settings that shape every variant's runs. Seeds are
// checked run by run.
func sharedSettings(h *record.Header) map[string]string {
	return without(h.Settings, "variants", "name", "description", "expect", "max_lag", "seed")
}

// variantSettings returns the settings that shape one variant's runs alone.
func variantSettings(h *record.Header, variant string) map[string]string {
	own := map[string]string{}
	for path, value := range h.Settings {
		if path, ok := strings.CutPrefix(path, "variants."+variant+"."); ok {
			own[path] = value
		}
	}
	return without(own, "description", "expect")
}

// without drops the settings under some top-level keys.
func without(settings map[string]string, roots ...string) map[string]string {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(path, _ string) bool {
		return slices.Contains(roots, path[:strings.IndexAny(path+".", ".[")])
	})
	return settings
}

// setValues returns the value of each --set, by its path.
func setValues(h *record.Header) map[string]string {
	values := map[string]string{}
	for _, set := range h.Sets {
		path, value, _ := strings.Cut(set, "=")
		values[path] = value
	}
	return values
}

// differences gives a line for each name whose value changed.
func differences(prefix string, old, now map[string]string) (lines []string) {
	names := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(now)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if old[name] != now[name] {
			from, to := cmp.Or(old[name], "not set"), cmp.Or(now[name], "not set")
			lines = append(lines, fmt.Sprintf("%s%s: %s → %s", prefix, name, from, to))
		}
	}
	return lines
}
