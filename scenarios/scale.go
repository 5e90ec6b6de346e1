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
// moves such a setting by more than mostRounding. The database is a model, and
// can follow a scale exactly: see scaleDatabase.
const mostRounding = 0.05

const (
	leastScale = 1e-4
	mostScale  = 1e4
	// leastConnections is the smallest fraction of a database connection that is run. With
	// less, two queries that happen to meet wait many times longer than they would at full scale.
	leastConnections = 0.2
	// emptyRedis is about what Redis takes with no keys. That part of a memory limit does not scale.
	emptyRedis units.Size = 1 << 20
)

// A scaleError says that a scale would change the ratio of load to capacity.
type scaleError struct {
	path []string
	why  string
}

func (e *scaleError) Error() string { return e.why }

// ResolveWithin is Resolve at the largest round scale, up to most, that keeps the
// ratio of load to capacity.
func (d Document) ResolveWithin(o Options, most float64) (*Scenario, error) {
	var first error
	for _, scale := range slices.Backward(roundScales()) {
		if scale > most*(1+1e-9) {
			continue
		}
		if first != nil && scale < most/10 {
			break
		}
		o.Scale = scale
		s, err := d.resolve(o)
		if err == nil {
			return s, s.CheckScale()
		}
		if !errors.As(err, new(*scaleError)) {
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, fmt.Errorf("that needs a scale under %v", leastScale))
}

// roundScales lists the scales up to 1 that have one significant digit, and 0.25 and its like, in rising order.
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

// adviseScale adds to a scale's refusal the next larger scale that would do.
func (d Document) adviseScale(o Options, refusal error) error {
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
func (w *whole) scale(o Options) ([]settings.Scaled, error) {
	due := w.keysThatFallDue()
	connections := float64(w.Database.Connections)
	scaled, err := settings.ApplyScale(w, o.Scale)
	if err != nil {
		return nil, err
	}
	w.scaleTraffic(o)
	if o.Scale == 1 {
		return scaled, nil
	}
	w.scaleMemory(o.Scale)
	scaled = append(scaled, w.scaleRefreshers(o.Scale, due)...)
	if err := w.checkRatios(scaled, o.Scale); err != nil {
		return nil, err
	}
	w.scaleDatabase(connections * o.Scale)
	return scaled, nil
}

// scaleDatabase gives the database the capacity of so many connections, which need not be a whole number.
// It rounds them up, and rests each after every query for as long as takes the surplus away. A query
// is thus answered as soon as at full scale, which keeps herds and latencies in ratio too.
func (w *whole) scaleDatabase(connections float64) {
	db := &w.Database
	db.Connections = max(int(math.Ceil(connections-1e-9)), 1)
	surplus := max(float64(db.Connections)/connections-1, 0)
	db.Rest = time.Duration(math.Round(float64(db.QueryTime) * surplus))
	db.QueryTime += db.Rest
}

func (w *whole) scaleTraffic(o Options) {
	factor := o.Load * o.Scale
	for i := range w.Traffic {
		stream := &w.Traffic[i]
		for j := range stream.Rate {
			stream.Rate[j].Rate *= units.Rate(o.Load)
		}
		if stream.Recorded() && factor != 1 {
			stream.Keys.Speed = cmp.Or(stream.Keys.Speed, 1) * factor
		}
	}
}

// scaleMemory keeps Redis's memory limits in ratio to the catalogue.
func (w *whole) scaleMemory(factor float64) {
	scale := func(limit *units.Size) {
		if *limit > emptyRedis {
			*limit = emptyRedis + units.Size(float64(*limit-emptyRedis)*factor)
		}
	}
	scale(&w.Redis.MaxMemory)
	for _, step := range w.Faults {
		if step.RedisMemory != nil {
			scale(&step.RedisMemory.MaxMemory)
		}
	}
}

// keysThatFallDue is the most keys that can need refreshing at once.
func (w *whole) keysThatFallDue() units.Count {
	switch batch := w.Cache.Batch; {
	case w.Cache.TTL <= w.Settle+w.Duration:
		return w.Data.Products
	case batch != nil:
		return batch.Top
	}
	return 0
}

// scaleRefreshers multiplies the pools that refresh keys in the background. One
// with room for every key that falls due limits nothing, and is left alone.
func (w *whole) scaleRefreshers(factor float64, due units.Count) []settings.Scaled {
	var scaled []settings.Scaled
	scale := func(size *int, path ...string) {
		written := float64(*size)
		if due <= 1 || float64(due)*max(factor, 1) <= written {
			return
		}
		value := max(math.Round(written*factor), 1)
		*size = int(value)
		scaled = append(scaled, settings.Scaled{Path: path, Original: written, Exact: written * factor, Value: value, Integer: true})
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
	scaleBoth(w.Mitigations, "mitigations")
	scaleBoth(w.Standby, "standby")
	return scaled
}

// checkRatios refuses a scale that some capacity cannot follow.
func (w *whole) checkRatios(scaled []settings.Scaled, factor float64) error {
	const changes = "which changes the ratio of load to capacity"
	for _, s := range scaled {
		if math.Abs(s.Value/s.Exact-1) > mostRounding+1e-9 && w.dependsOn(s) {
			why := fmt.Sprintf("%.10g at scale %v is %.4g, and would run as %.10g, %s", s.Original, factor, s.Exact, s.Value, changes)
			return &scaleError{s.Path, why}
		}
	}
	throttled := slices.IndexFunc(w.Faults, func(step chaos.Step) bool { return step.RedisBandwidth != nil })
	if throttled >= 0 && w.Target == nil && w.Service.Redis.Pipelining {
		why := "throttles each connection, and with service.redis.pipelining their number does not follow a scale, " + changes
		return &scaleError{[]string{"faults", strconv.Itoa(throttled)}, why}
	}
	return nil
}

// dependsOn reports whether a run's outcome can depend on a setting's being scaled exactly.
func (w *whole) dependsOn(s settings.Scaled) bool {
	switch section := s.Path[0]; {
	case s.Original == 1 && slices.Contains([]string{"top", "uniform", "count", "products"}, s.Path[len(s.Path)-1]):
		return false // one key, such as the hottest, is the same key at any scale
	case section == "traffic" || section == "faults" || section == "data":
		return true
	case w.Target != nil && !w.Target.Reference:
		return false // the rest describe the reference service
	}
	switch strings.Join(s.Path, ".") {
	case "database.connections":
		return w.Database.QueryTime > 0 && s.Exact < leastConnections-1e-9
	case "service.redis.pool_size":
		return !w.Service.Redis.Pipelining
	}
	return true
}
