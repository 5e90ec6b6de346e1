package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
)

// checkFormat1 stands in for the checksum that format 1 lacks. It finds the
// damage that leaves an interval readable but at odds with itself.
func checkFormat1(in *Interval) error {
	if err := cmp.Or(checkNames(in.Counts, ServerCounts), checkNames(in.Gauges, Gauges)); err != nil {
		return err
	}
	for _, s := range in.Streams {
		if err := checkNames(s.Counts, StreamCounts); err != nil {
			return err
		}
		timed := s.Counts[OK] + s.Counts[NotFound] + s.Counts[Degraded] + s.Counts[Wrong] + s.Counts[TimedOut]
		if s.Latency.Count() != timed {
			return fmt.Errorf("the interval at %v has %d latencies for %d answers and timeouts",
				in.From, s.Latency.Count(), timed)
		}
		if s.Staleness.Count() != s.Counts[Stale] {
			return fmt.Errorf("the interval at %v has %d ages for %d stale answers",
				in.From, s.Staleness.Count(), s.Counts[Stale])
		}
	}
	return nil
}

func checkNames[V int64 | float64](values map[Metric]V, known []Metric) error {
	for name := range values {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%q is not a metric", name)
		}
	}
	return nil
}

// omitFromFormat1 takes out of a header the arguments, environment values and
// bodies that format 1 kept, so that a report drawn from it does not show them.
func (h *Header) omitFromFormat1() {
	for path, text := range h.Settings {
		h.Settings[path] = secret.ForRecord(path, text)
	}
	for i, set := range h.Sets {
		path, value, _ := strings.Cut(set, "=")
		if tree, changed := omitFromYAML(value, strings.Split(path, ".")...); changed {
			h.Sets[i] = path + "=" + tree.Line()
		}
	}
	if tree, changed := omitFromYAML(h.Source); changed {
		var comments string // they say at what scale it was run
		for line := range strings.Lines(h.Source) {
			if strings.HasPrefix(line, "# Run with") {
				comments += line
			}
		}
		h.Source = comments + tree.YAML()
	}
}

// omitFromYAML removes those values from text, which is the part of a scenario at path.
func omitFromYAML(text string, path ...string) (_ *settings.Tree, changed bool) {
	tree, err := settings.Parse("", []byte(text))
	if err != nil {
		return settings.Text("", secret.Omitted), true
	}
	kept := secret.OmitFromScenario(tree, path...)
	return kept, kept.Line() != tree.Line()
}

// KeysMustExist reports whether a 404 is the wrong answer for most of a stream's keys.
// Format 1 has no Variant.MustExist, so there it is worked out from the settings.
func (h *Header) KeysMustExist(variant, stream string) bool {
	if h.Format > 1 {
		v, _ := h.Variant(variant)
		return slices.Contains(v.MustExist, stream)
	}
	for path, value := range h.Settings {
		if strings.Contains(path, "outcomes.") && value == string(NotFound) {
			return false
		}
	}
	return !h.Environment.ChecksAnswers() && !h.AsksForAbsentKeys(stream)
}
