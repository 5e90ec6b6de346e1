package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

// A scaled run stands for the full one only while load and capacity keep their
// ratio. Rates scale exactly, but pools and counts of keys are whole numbers: a
// tenth of 5 workers is 1, which doubles them. So a scale is refused when rounding
// moves such a setting by more than maxRoundingError. The database is a model, and
// can follow a scale exactly: see scaleDatabase.
const maxRoundingError = 0.05

const (
	minScale = 1e-4
	maxScale = 1e4
	// minConnections is the smallest fraction of a database connection that is run. With
	// less, two queries that happen to meet wait many times longer than they would at full scale.
	minConnections = 0.2
	// emptyRedisSize is about what Redis takes with no keys. That part of a memory limit does not scale.
	emptyRedisSize units.Size = 1 << 20
	// epsilon absorbs the error of floating-point products, such as 0.1 * 30.
	epsilon = 1e-9
)

// A scaleError says that a scale would change the ratio of load to capacity.
type scaleError struct {
	path   []string
	reason string
}

func (e *scaleError) Error() string { return e.reason }

func isScaleError(err error) bool { return errors.As(err, new(*scaleError)) }

// ResolveWithin is Resolve at the largest round scale, up to limit, that keeps the
// ratio of load to capacity.
func (d Document) ResolveWithin(o Options, limit float64) (*Scenario, error) {
	var firstErr error
	for _, scale := range slices.Backward(roundScales()) {
		if scale > limit*(1+epsilon) {
			continue
		}
		if firstErr != nil && scale < limit/10 {
			break // a much smaller run would be of little use
		}
		o.Scale = scale
		s, err := d.resolve(o)
		if err == nil {
			return s, s.CheckScale()
		}
		if !isScaleError(err) {
			return nil, err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, cmp.Or(firstErr, fmt.Errorf("that needs a scale under %v", minScale))
}

// roundScales lists 0.1, 0.2, 0.25, 0.3 ... 0.9 and their like from 0.0001 up, then 1.
// They are parsed from text so that they print as round numbers.
func roundScales() []float64 {
	var scales []float64
	for exponent := -4; exponent < 0; exponent++ {
		for _, digits := range []string{"1", "2", "2.5", "3", "4", "5", "6", "7", "8", "9"} {
			scale, _ := strconv.ParseFloat(fmt.Sprintf("%se%d", digits, exponent), 64) // these are numbers
			scales = append(scales, scale)
		}
	}
	return append(scales, 1)
}

// SmallerScales lists the round scales at which the scenario could be run and judged instead,
// in rising order. They go down to a tenth of its own, since a much smaller run is of little use.
func (s *Scenario) SmallerScales() (scales []float64) {
	o := s.Options
	for _, scale := range roundScales() {
		if scale >= s.Options.Scale || scale < s.Options.Scale/10*(1-epsilon) {
			continue
		}
		o.Scale = scale
		if smaller, err := s.Document.resolve(o); err == nil && smaller.CheckScale() == nil {
			scales = append(scales, scale)
		}
	}
	return scales
}

// suggestScale adds to a scaleError the next larger scale that would be accepted.
func (d Document) suggestScale(o Options, refusal error) error {
	asked := o.Scale
	for _, scale := range roundScales() {
		if scale <= asked || scale == 1 {
			continue
		}
		o.Scale = scale
		if _, err := d.resolve(o); err == nil {
			return fmt.Errorf("%w; --scale %v keeps it", refusal, scale)
		}
	}
	return fmt.Errorf("%w; change that setting, or use --scale 1", refusal)
}

// IsScaledInteger reports whether the setting at a path is a whole number that a scale multiplies.
func (v Variant) IsScaledInteger(path []string) bool {
	return slices.ContainsFunc(v.scaled, func(s settings.Scaled) bool {
		// A shorthand, as in preload: 10k, stops short of the field that it fills.
		return s.Integer && len(path) <= len(s.Path) && slices.Equal(s.Path[:len(path)], path)
	})
}

// scale applies the options' scale and load, and lists the settings that it multiplied.
func (c *config) scale(o Options) ([]settings.Scaled, error) {
	expiring := c.maxExpiringKeys()
	connections := float64(c.Database.Connections)
	ranges, spans := c.offsetRanges(), c.idSpans()
	scaled, err := settings.ApplyScale(c, o.Scale)
	if err != nil {
		return nil, err
	}
	c.scaleTraffic(o)
	if o.Scale == 1 {
		return scaled, nil
	}
	for _, r := range ranges {
		r.scaleEnd(o.Scale)
	}
	c.scaleMemory(o.Scale)
	scaled = append(scaled, c.scaleRefreshers(o.Scale, expiring)...)
	if err := c.checkRatios(scaled, o.Scale); err != nil {
		return nil, err
	}
	if err := checkStillApart(spans, c.idSpans(), o.Scale); err != nil {
		return nil, err
	}
	c.scaleDatabase(connections * o.Scale)
	return scaled, nil
}

// scaleDatabase gives the database the capacity of a fractional number of connections.
// It rounds the number up, and makes each connection rest after every query so that
//
//	Connections / (QueryTime + Rest) = connections / QueryTime
//
// A query is answered before the rest, as soon as at full scale, so stampedes and
// latencies keep their size. From here on, the QueryTime field includes the rest.
func (c *config) scaleDatabase(connections float64) {
	db := &c.Database
	db.Connections = max(int(math.Ceil(connections-epsilon)), 1)
	surplus := max(float64(db.Connections)/connections-1, 0)
	db.Rest = time.Duration(math.Round(float64(db.QueryTime) * surplus))
	db.QueryTime += db.Rest
}

// scaleTraffic does what the scale tags cannot: it multiplies the rates by the
// load, and the speed of a trace with recorded timing by both load and scale.
func (c *config) scaleTraffic(o Options) {
	factor := o.Load * o.Scale
	for i := range c.Traffic {
		stream := &c.Traffic[i]
		for j := range stream.Rate {
			stream.Rate[j].Rate *= units.Rate(o.Load)
		}
		if stream.Recorded() && factor != 1 {
			stream.Keys.Speed = cmp.Or(stream.Keys.Speed, 1) * factor
		}
	}
}

// scaleMemory keeps Redis's memory limits in ratio to the catalogue.
func (c *config) scaleMemory(factor float64) {
	scale := func(limit *units.Size) {
		if *limit > emptyRedisSize {
			*limit = emptyRedisSize + units.Size(float64(*limit-emptyRedisSize)*factor)
		}
	}
	scale(&c.Redis.MaxMemory)
	for _, step := range c.Faults {
		if step.RedisMemory != nil {
			scale(&step.RedisMemory.MaxMemory)
		}
	}
}

// maxExpiringKeys is the most keys that can need refreshing at once.
func (c *config) maxExpiringKeys() units.Count {
	switch batch := c.Cache.Batch; {
	case c.Cache.TTL <= c.Settle+c.Duration:
		return c.Data.Products
	case batch != nil:
		return batch.Top
	}
	return 0
}

// scaleRefreshers multiplies the pools that refresh keys in the background. One
// with room for every key that expires limits nothing, and is left alone.
func (c *config) scaleRefreshers(factor float64, expiring units.Count) []settings.Scaled {
	var scaled []settings.Scaled
	scale := func(size *int, path ...string) {
		original := float64(*size)
		if expiring <= 1 || float64(expiring)*max(factor, 1) <= original {
			return
		}
		exact := original * factor
		value := max(math.Round(exact), 1)
		*size = int(value)
		scaled = append(scaled, settings.Scaled{Path: path, Original: original, Exact: exact, Value: value, Integer: true})
	}
	scalePool := func(r *cache.Refreshing, section, name string) {
		scale(&r.Workers, section, name, "workers")
		scale(&r.Queue, section, name, "queue")
	}
	scaleBoth := func(m cache.Mitigations, section string) {
		if m.LogicalExpiry != nil {
			scalePool(&m.LogicalExpiry.Refreshing, section, "logical_expiry")
		}
		if m.EarlyRefresh != nil {
			scalePool(&m.EarlyRefresh.Refreshing, section, "early_refresh")
		}
	}
	scaleBoth(c.Mitigations, "mitigations")
	scaleBoth(c.Standby, "standby")
	return scaled
}

// checkRatios refuses a scale that some capacity cannot follow.
func (c *config) checkRatios(scaled []settings.Scaled, factor float64) error {
	const consequence = "which changes the ratio of load to capacity"
	if c.Database.CPU > 0 {
		reason := "cannot be scaled, since a real server's capacity is not in proportion to its cores and connections"
		return &scaleError{[]string{"database", "cpu"}, reason}
	}
	for _, s := range scaled {
		if math.Abs(s.Value/s.Exact-1) > maxRoundingError+epsilon && c.dependsOn(s) {
			reason := fmt.Sprintf("%.10g at scale %v is %.4g, and would run as %.10g, %s",
				s.Original, factor, s.Exact, s.Value, consequence)
			return &scaleError{s.Path, reason}
		}
	}
	throttled := slices.IndexFunc(c.Faults, func(step chaos.Step) bool { return step.RedisBandwidth != nil })
	if throttled >= 0 && c.Target == nil && c.Service.Redis.Pipelining {
		reason := "throttles each connection, and with service.redis.pipelining their number does not follow a scale, " +
			consequence
		return &scaleError{[]string{"faults", strconv.Itoa(throttled)}, reason}
	}
	return nil
}

// dependsOn reports whether a run's outcome can depend on a setting's being scaled exactly.
func (c *config) dependsOn(s settings.Scaled) bool {
	switch section := s.Path[0]; {
	case s.Original == 1 && slices.Contains([]string{"top", "uniform", "count", "products"}, s.Path[len(s.Path)-1]):
		return false // one key, such as the hottest, is the same key at any scale
	case s.Path[len(s.Path)-1] == "offset":
		return false // it says where IDs lie, not how many there are
	case section == "traffic" || section == "faults" || section == "data":
		return true
	case !c.IsReference():
		return false // the rest describe the reference service
	}
	switch strings.Join(s.Path, ".") {
	case "database.connections":
		return c.Database.QueryTime > 0 && s.Exact < minConnections-epsilon
	case "service.redis.pool_size":
		return !c.Service.Redis.Pipelining
	case "mitigations.warmup.top", "mitigations.warmup.concurrency":
		restarts := slices.ContainsFunc(c.Faults, func(step chaos.Step) bool { return step.ServiceRestart != nil })
		return c.Cache.Preload.Steady == nil || restarts // after a steady start, only a restart runs the warm-up
	}
	return true
}
