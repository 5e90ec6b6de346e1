package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/units"
)

// Limits that keep a record small enough to draw.
const (
	maxIntervals = 100_000
	maxStreams   = 64
	maxVariants  = 64
	maxFaults    = 10_000
)

// checkSize comes before decoding, which goes over the document for each variant.
func (d Document) checkSize() error {
	limit := func(key string, most int) error {
		if n := d.tree.At(key).Len(); n > most {
			return d.tree.ErrorAt(fmt.Errorf("takes at most %d, not %d", most, n), key)
		}
		return nil
	}
	return cmp.Or(limit("traffic", maxStreams), limit("variants", maxVariants), limit("faults", maxFaults))
}

// fittingInterval is the longest usual step, up to 1s, on which everything falls.
func (s *Scenario) fittingInterval() time.Duration {
	instants := append(slices.Collect(maps.Values(s.Phases)), s.Duration)
	for _, v := range s.Variants {
		for _, e := range v.Expect {
			instants = append(instants, e.Each)
		}
	}
	for _, ms := range []int{1000, 500, 250, 200, 100} {
		step := time.Duration(ms) * time.Millisecond
		if !slices.ContainsFunc(instants, func(t time.Duration) bool { return t%step != 0 }) {
			return step
		}
	}
	return 50 * time.Millisecond
}

// check applies the rules that span several settings.
func (s *Scenario) check() error {
	blame := s.Document.tree.ErrorAt
	switch {
	case len(s.Traffic) == 0:
		return blame(errors.New("takes at least one stream"), "traffic")
	case s.Duration/s.Interval > maxIntervals:
		return blame(fmt.Errorf("%v of these is over the limit of %d intervals", s.Duration, maxIntervals), "interval")
	}
	if err := s.onInterval(s.Duration); err != nil {
		return blame(err, "duration")
	}
	for _, p := range s.phases() {
		if err := errors.Join(s.inRun(p.From), s.onInterval(p.From)); err != nil {
			return blame(err, "phases", p.Name)
		}
		if p.Until == p.From {
			return blame(errors.New("starts together with another phase"), "phases", p.Name)
		}
	}
	for _, stream := range s.Traffic {
		if err := s.inRun(stream.From); err != nil {
			return blame(err, "traffic", stream.Name, "from")
		}
	}
	for i, step := range s.Faults {
		if err := s.inRun(step.At); err != nil {
			return blame(err, "faults", strconv.Itoa(i), "at")
		}
	}
	if err := s.checkAborts(); err != nil {
		return err
	}
	for _, v := range s.Variants {
		if err := s.checkVariant(v); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) inRun(t time.Duration) error {
	if t >= s.Duration {
		return fmt.Errorf("%v is not within the run's %v", t, s.Duration)
	}
	return nil
}

func (s *Scenario) onInterval(t time.Duration) error {
	if t%s.Interval != 0 {
		return fmt.Errorf("%v is not a multiple of the interval, %v", t, s.Interval)
	}
	return nil
}

func (s *Scenario) checkStreams(names []string) error {
	for _, name := range names {
		if streams := s.streams(); !slices.Contains(streams, name) {
			return units.Unknown("stream", name, streams)
		}
	}
	return nil
}

func (s *Scenario) checkVariant(v Variant) error {
	if err := s.checkExpectations(v); err != nil {
		return err
	}
	if (v.Target == nil) != (s.Variants[0].Target == nil) {
		return v.ErrorAt(errors.New("either every variant has a target or none has"), "target")
	}
	if v.Target != nil {
		return v.checkOwn()
	}
	if s.Proxies != (chaos.Proxies{}) {
		return v.ErrorAt(errors.New("are for your own service; the reference service has its own, and takes --redis URL and --db URL"), "proxies")
	}
	for _, stream := range s.Traffic {
		if stream.Request != nil {
			return v.ErrorAt(errors.New("needs a target; the reference service takes only IDs"), "traffic", stream.Name, "request")
		}
	}
	return nil
}

// checkOwn refuses settings that would silently do nothing to a user's service.
func (v Variant) checkOwn() error {
	for _, key := range []string{"mitigations", "standby", "database", "service", "cache", "redis", "db_server"} {
		if v.tree.At(key) != nil && !v.Target.Reference {
			return v.ErrorAt(errors.New("describes the reference service, and would do nothing to the one in target"), key)
		}
	}
	return nil
}
