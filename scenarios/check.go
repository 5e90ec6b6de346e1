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
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/units"
)

// Limits that keep a record small enough to draw.
const (
	maxIntervals = 100_000
	maxStreams   = 64
	maxVariants  = 64
	maxFaults    = 10_000
)

// referenceSections are the top-level keys that configure only the reference service.
var referenceSections = []string{"mitigations", "standby", "database", "service", "cache", "db_server"}

// checkSize runs before decoding, whose work is the document's size times the number of variants.
func (d Document) checkSize() error {
	check := func(key string, limit int) error {
		if n := d.tree.At(key).Len(); n > limit {
			return d.tree.ErrorAt(fmt.Errorf("takes at most %d, not %d", limit, n), key)
		}
		return nil
	}
	return cmp.Or(check("traffic", maxStreams), check("variants", maxVariants), check("faults", maxFaults))
}

// checkProxyNames runs before decoding, since a mistyped name would be blamed for the settings under it.
func (d Document) checkProxyNames() error {
	names := d.tree.At("proxies").Keys()
	for _, name := range names {
		if err := chaos.CheckProxyName(name, names); err != nil {
			return d.tree.ErrorAt(err, "proxies", name)
		}
	}
	return nil
}

// check applies the rules that span several settings.
func (s *Scenario) check() error {
	for _, v := range s.Variants {
		if err := s.checkAudit(v); err != nil {
			return err
		}
	}
	errorAt := s.Document.tree.ErrorAt
	switch {
	case len(s.Traffic) == 0:
		return errorAt(errors.New("takes at least one stream"), "traffic")
	case s.Duration/s.Interval > maxIntervals:
		return errorAt(fmt.Errorf("%v of these is over the limit of %d intervals", s.Duration, maxIntervals), "interval")
	}
	if err := s.checkOnInterval(s.Duration); err != nil {
		return errorAt(err, "duration")
	}
	for _, p := range s.sortedPhases() {
		if err := errors.Join(s.checkInRun(p.From), s.checkOnInterval(p.From)); err != nil {
			return errorAt(err, "phases", p.Name)
		}
		if p.Until == p.From {
			return errorAt(errors.New("starts together with another phase"), "phases", p.Name)
		}
	}
	for _, stream := range s.Traffic {
		if err := s.checkInRun(stream.From); err != nil {
			return errorAt(err, "traffic", stream.Name, "from")
		}
	}
	for i, step := range s.Faults {
		if err := s.checkInRun(step.At); err != nil {
			return errorAt(err, "faults", strconv.Itoa(i), "at")
		}
	}
	if name, err := s.Proxies.FindClash(); err != nil {
		return errorAt(err, "proxies", name, "listen")
	}
	limits := newLimitChecker(s)
	if err := limits.checkAborts(); err != nil {
		return err
	}
	for _, v := range s.Variants {
		err := cmp.Or(limits.checkExpectations(v), s.checkTarget(v), s.checkOffsets(v), s.checkSteadyPhase(v))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) checkInRun(t time.Duration) error {
	if t >= s.Duration {
		return fmt.Errorf("%v is not within the run's %v", t, s.Duration)
	}
	return nil
}

func (s *Scenario) checkOnInterval(t time.Duration) error {
	if t%s.Interval != 0 {
		return fmt.Errorf("%v is not a multiple of the interval, %v", t, s.Interval)
	}
	return nil
}

// checkSteadyPhase refuses a steady start from a phase that is unknown, or that has no traffic to be steady under.
func (s *Scenario) checkSteadyPhase(v Variant) error {
	name := v.Cache.Preload.Steady
	if name == nil {
		return nil
	}
	if _, known := s.Phases[*name]; !known && *name != "" {
		return v.ErrorAt(units.Unknown("phase", *name, slices.Sorted(maps.Keys(s.Phases))), "cache", "preload")
	}
	phase := s.SteadyPhase(v)
	sends := func(stream loadgen.Stream) bool {
		return stream.Recorded() || stream.Expected(phase.From, phase.Until) > 0
	}
	if !slices.ContainsFunc(s.Traffic, sends) {
		err := fmt.Errorf("there is no traffic in %s; name a phase that has some, as in {steady: NAME}", phase.Name)
		return v.ErrorAt(err, "cache", "preload")
	}
	return nil
}

func (s *Scenario) checkStreams(names []string) error {
	for _, name := range names {
		if streams := s.streamNames(); !slices.Contains(streams, name) {
			return units.Unknown("stream", name, streams)
		}
	}
	return nil
}

// checkTarget refuses the settings that would silently do nothing, given whether
// the variant has a target.
func (s *Scenario) checkTarget(v Variant) error {
	if (v.Target == nil) != (s.Variants[0].Target == nil) {
		return v.ErrorAt(errors.New("either every variant has a target or none has"), "target")
	}
	for _, key := range referenceSections {
		if !v.IsReference() && v.tree.At(key) != nil {
			return v.ErrorAt(errors.New("describes the reference service, and would do nothing to the one in target"), key)
		}
	}
	if v.Target != nil {
		return s.checkOwnRedis(v)
	}
	if s.Proxies.Any() {
		err := errors.New("are for your own service; the reference service has its own, and takes --redis URL and --db URL")
		return v.ErrorAt(err, "proxies")
	}
	for _, stream := range s.Traffic {
		if stream.Request != nil {
			err := errors.New("needs a target; the reference service takes only IDs")
			return v.ErrorAt(err, "traffic", stream.Name, "request")
		}
	}
	return nil
}

// checkOwnRedis refuses settings of a variant with a target that disagree on who provides its Redis.
func (s *Scenario) checkOwnRedis(v Variant) error {
	startsRedis := s.Proxies.Redis.StartsRedis()
	switch {
	case startsRedis && v.Target.Metrics.Redis != "":
		err := errors.New("is not the Redis that the run starts; leave it out, or give proxies.redis.upstream")
		return v.ErrorAt(err, "target", "metrics", "redis")
	case !startsRedis && !v.IsReference() && v.tree.At("redis") != nil:
		err := errors.New("describes a Redis that the run starts, and would do nothing to the service in target; " +
			"to start one for it, give proxies.redis a listen address and no upstream")
		return v.ErrorAt(err, "redis")
	}
	return nil
}
