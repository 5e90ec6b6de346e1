package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

// A Scenario is a document that has been checked and scaled.
type Scenario struct {
	Common
	Variants []Variant
	Options  Options
	Document Document
	index    index
}

// A Variant is the top-level setup with its own laid over it.
type Variant struct {
	Name string
	Setup
	tree   *settings.Tree // to place errors
	scaled []settings.Scaled
	// unscalable lists, by index, the expectations that cannot be judged at this scale.
	unscalable []int
}

// Options say which part of a document to run, and at what size.
type Options struct {
	Variants []string // all if empty
	// Scale multiplies rates, key counts, pool sizes and rate thresholds. 0 is 1.
	Scale float64
	// Load multiplies the traffic's rates and nothing else. 0 is 1.
	Load float64
}

// Resolve checks the document and gives the scenario to run.
func (d Document) Resolve(o Options) (*Scenario, error) {
	s, err := d.resolve(o)
	if errors.As(err, new(*scaleError)) {
		return nil, d.adviseScale(o, err)
	}
	return s, err
}

func (d Document) resolve(o Options) (*Scenario, error) {
	o.Scale, o.Load = cmp.Or(o.Scale, 1), cmp.Or(o.Load, 1)
	if !(o.Scale >= leastScale && o.Scale <= mostScale) {
		return nil, fmt.Errorf("a scale is between 0.0001 and 10000, not %v", o.Scale)
	}
	if err := d.checkSize(); err != nil {
		return nil, err
	}
	names := d.tree.At("variants").Keys()
	if variants := d.tree.At("variants"); len(names) == 0 && variants != nil {
		return nil, d.tree.ErrorAt(errors.New("takes a mapping by name, such as {before: {}, after: {mitigations: {bloom: true}}}"), "variants")
	} else if variants == nil {
		names = []string{"default"}
	}
	for _, name := range o.Variants {
		if !slices.Contains(names, name) {
			return nil, units.Unknown("variant", name, names)
		}
	}
	s := &Scenario{Options: o, Document: d}
	for _, name := range names {
		common, v, err := d.variant(name, o)
		skipped := len(o.Variants) > 0 && !slices.Contains(o.Variants, name)
		if skipped && errors.As(err, new(*scaleError)) {
			err = nil // it will not run
		}
		if err != nil {
			return nil, err
		}
		s.Common, s.Variants = common, append(s.Variants, v)
	}
	s.Name = cmp.Or(s.Name, d.name)
	s.Interval = cmp.Or(s.Interval, s.fittingInterval())
	s.index = newIndex(s)
	if err := s.check(); err != nil {
		return nil, err
	}
	if len(o.Variants) > 0 {
		s.Variants = slices.DeleteFunc(s.Variants, func(v Variant) bool { return !slices.Contains(o.Variants, v.Name) })
	}
	return s, nil
}

func (d Document) variant(name string, o Options) (Common, Variant, error) {
	top, own := d.tree.Only(func(key string) bool { return key != "variants" }), d.tree.At("variants", name)
	valid := slices.Concat(settings.Schema[whole]().PropertyOrder, []string{"variants"})
	for _, key := range top.Keys() {
		if !slices.Contains(valid, key) {
			return Common{}, Variant{}, top.At(key).ErrorAt(units.Unknown("key", key, valid))
		}
	}
	valid = variantKeys()
	for _, key := range own.Keys() {
		if !slices.Contains(valid, key) {
			return Common{}, Variant{}, own.At(key).ErrorAt(fmt.Errorf("in variant %s: %w", name, units.Unknown("key", key, valid)))
		}
	}
	tree := settings.Merge(top, own)
	if own.At("expect") != nil { // a variant adds to the top-level expectations
		tree = tree.With(settings.Concat(top.At("expect"), own.At("expect")), "expect")
	}
	w, err := settings.Decode[whole](tree, d.Dir)
	if err == nil {
		err = w.prepareStandby(tree)
	}
	if err != nil {
		return Common{}, Variant{}, err
	}
	unscalable := w.scaleLimits(o.Scale)
	scaled, err := w.scale(o)
	if refusal, refused := errors.AsType[*scaleError](err); refused {
		err = tree.ErrorAt(err, refusal.path...)
	}
	return w.Common, Variant{Name: name, Setup: w.Setup, tree: tree, scaled: scaled, unscalable: unscalable}, err
}

// prepareStandby gives defaults to the enabled mitigations that standby leaves out.
func (w *whole) prepareStandby(tree *settings.Tree) (err error) {
	standby := tree.At("standby")
	for _, step := range w.Faults {
		if e := step.Enable; e != nil && standby.At(e.Mitigation) == nil && slices.Contains(cache.MitigationNames(), e.Mitigation) {
			standby = standby.With(settings.Text("", "true"), e.Mitigation)
		}
	}
	w.Standby, err = settings.Decode[cache.Mitigations](standby, "", "standby")
	return err
}

// Plan is the load that one run of a variant offers.
func (s *Scenario) Plan(v Variant, repeat int, shard record.Shard) loadgen.Plan {
	return loadgen.Plan{
		Streams: s.Traffic, Keyspace: int64(v.Data.Products), Retries: v.Retries,
		Duration: s.Duration, Settle: s.Settle, Timeout: s.Timeout, Interval: s.Interval,
		Seed: s.Seed + uint64(repeat), Shard: shard, IDsOnly: v.Target == nil || v.Target.Reference,
	}
}

// PeakRate is the most requests a second that the scenario offers.
func (s *Scenario) PeakRate() float64 {
	return math.Ceil(s.Plan(s.Variants[0], 0, record.Shard{}).PeakRate())
}

// Files lists the key, trace and certificate files that the scenario reads.
func (s *Scenario) Files() (files []string) {
	for _, v := range s.Variants {
		files = append(files, settings.Files(&whole{s.Common, v.Setup})...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// ErrorAt places an error at a path of the variant's settings.
func (v Variant) ErrorAt(err error, path ...string) error { return v.tree.ErrorAt(err, path...) }

// Slot is the time from one run's start to the next when they go by the clock.
func (s *Scenario) Slot() time.Duration { return s.Settle + s.Duration + s.Timeout + s.Pause }
