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

// mostListed keeps the refusal of two unrelated scenarios readable.
const mostListed = 10

// checkAlike refuses sides that differ in anything but what is being compared,
// and lists that.
func (r *Result) checkAlike(base, next Side, matches []match) error {
	a, b := &base.Record.Header, &next.Record.Header
	faults := differences("", conditions(a), conditions(b))
	for _, side := range []Side{base, next} {
		if shard := side.Record.Shard; shard.Count > 1 {
			faults = append(faults, fmt.Sprintf("%s is one shard of %d; merge them first", side.Label, shard.Count))
		}
	}
	faults = append(faults, sourceDifferences(a, b)...)
	faults = append(faults, differences("", shared(a), shared(b))...)
	faults = append(faults, r.inputDifferences(base, next)...)
	r.Changes = differences("--set ", sets(a), sets(b))
	for _, m := range matches {
		olds, news := variantSettings(a, m.base), variantSettings(b, m.next)
		if m.base == m.next {
			faults = append(faults, differences("variants."+m.base+".", olds, news)...)
		} else {
			r.Changes = append(r.Changes, differences("", olds, news)...)
		}
	}
	r.Changes = append(r.Changes, differences("version of ", a.Environment.Versions, b.Environment.Versions)...)
	if old, now := machine(a), machine(b); old != now {
		r.Notes = append(r.Notes, fmt.Sprintf("The sides ran on different machines (%s, and %s), which alone can change latency.", old, now))
	}
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - mostListed; more > 0 {
		faults = append(faults[:mostListed], fmt.Sprintf("and %d more differences", more))
	}
	return errors.New(strings.Join(faults, "\n"))
}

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
	old, now := inBoth(a.Environment.Sources, b.Environment.Sources)
	return differences("source of ", old, now)
}

// inputDifferences lists the streams whose key file or trace held something else.
// Where only one side has a file, the setting that names it differs, and is dealt with as such.
func (r *Result) inputDifferences(base, next Side) []string {
	a, b := &base.Record.Header, &next.Record.Header
	for _, side := range []Side{base, next} {
		if base.Record != next.Record && len(side.Record.Inputs) == 0 && readsFiles(&side.Record.Header) {
			r.Notes = append(r.Notes, fmt.Sprintf(
				"%s does not record what its key files and traces held, so that was not checked.", side.Label))
		}
	}
	old, now := inBoth(a.Inputs, b.Inputs)
	return differences("contents of the key file or trace of stream ", old, now)
}

func readsFiles(h *record.Header) bool {
	for path := range h.Settings {
		namesFile := strings.HasSuffix(path, ".keys.file") || strings.Contains(path, ".keys.trace")
		if namesFile && strings.HasPrefix(path, "traffic.") {
			return true
		}
	}
	return false
}

// inBoth returns each map without the keys that the other lacks.
func inBoth(a, b map[string]string) (ofA, ofB map[string]string) {
	ofA, ofB = map[string]string{}, map[string]string{}
	for key, value := range a {
		if other, ok := b[key]; ok {
			ofA[key], ofB[key] = value, other
		}
	}
	return ofA, ofB
}

func machine(h *record.Header) string {
	return fmt.Sprintf("%s, %d cores of %s", h.Environment.OS, h.Environment.Cores, h.Environment.CPU)
}

// shared returns the settings that shape every variant's runs. Seeds are
// checked run by run.
func shared(h *record.Header) map[string]string {
	return without(h.Settings, "variants", "name", "description", "expect", "max_lag", "seed")
}

func variantSettings(h *record.Header, variant string) map[string]string {
	own := map[string]string{}
	for path, value := range h.Settings {
		if path, ok := strings.CutPrefix(path, "variants."+variant+"."); ok {
			own[path] = value
		}
	}
	return without(own, "description", "expect")
}

func without(settings map[string]string, roots ...string) map[string]string {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(path, _ string) bool {
		return slices.Contains(roots, path[:strings.IndexAny(path+".", ".[")])
	})
	return settings
}

func sets(h *record.Header) map[string]string {
	values := map[string]string{}
	for _, set := range h.Sets {
		path, value, _ := strings.Cut(set, "=")
		values[path] = value
	}
	return values
}

func differences(prefix string, old, now map[string]string) (lines []string) {
	names := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(now)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if old[name] != now[name] {
			lines = append(lines, fmt.Sprintf("%s%s: %s → %s", prefix, name, cmp.Or(old[name], "not set"), cmp.Or(now[name], "not set")))
		}
	}
	return lines
}
