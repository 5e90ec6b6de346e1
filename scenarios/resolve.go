package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

// Options say which part of a document to run, and at what size.
type Options struct {
	Variants []string // all if empty
	// Scale multiplies rates, key counts, pool sizes and rate thresholds. 0 is 1.
	Scale float64
	// Load multiplies the traffic's rates and nothing else. 0 is 1.
	Load float64
}

func (o Options) selects(variant string) bool {
	return len(o.Variants) == 0 || slices.Contains(o.Variants, variant)
}

// Resolve checks the document and gives the scenario to run.
func (d Document) Resolve(o Options) (*Scenario, error) {
	s, err := d.resolve(o)
	if isScaleError(err) {
		return nil, d.suggestScale(o, err)
	}
	return s, err
}

// resolve checks every variant, also those that the options leave out.
func (d Document) resolve(o Options) (*Scenario, error) {
	o.Scale, o.Load = cmp.Or(o.Scale, 1), cmp.Or(o.Load, 1)
	inRange := o.Scale >= minScale && o.Scale <= maxScale // false for NaN
	if !inRange {
		return nil, fmt.Errorf("a scale is between 0.0001 and 10000, not %v", o.Scale)
	}
	if err := cmp.Or(d.checkSize(), d.checkProxyNames()); err != nil {
		return nil, err
	}
	if d.tree.At("audit") != nil {
		d = d.withAuditDuration()
	}
	names, err := d.variantNames(o)
	if err != nil {
		return nil, err
	}
	s := &Scenario{Options: o, Document: d}
	for _, name := range names {
		common, v, err := d.resolveVariant(name, o)
		harmless := isScaleError(err) && !o.selects(name) // it will not run
		if err != nil && !harmless {
			return nil, err
		}
		s.Common = common
		s.Variants = append(s.Variants, v)
	}
	s.Name = cmp.Or(s.Name, d.name)
	s.Interval = cmp.Or(s.Interval, s.defaultInterval())
	if err := s.check(); err != nil {
		return nil, err
	}
	s.Variants = slices.DeleteFunc(s.Variants, func(v Variant) bool { return !o.selects(v.Name) })
	return s, nil
}

// variantNames lists all the document's variants, and checks those that the options ask for.
func (d Document) variantNames(o Options) ([]string, error) {
	names := []string{"default"}
	if variants := d.tree.At("variants"); variants != nil {
		names = variants.Keys()
	}
	if len(names) == 0 {
		err := errors.New("takes a mapping by name, such as {before: {}, after: {mitigations: {bloom: true}}}")
		return nil, d.tree.ErrorAt(err, "variants")
	}
	for _, name := range o.Variants {
		if !slices.Contains(names, name) {
			return nil, units.Unknown("variant", name, names)
		}
	}
	return names, nil
}

// resolveVariant decodes and scales one variant. With a scaleError, its results are still usable.
func (d Document) resolveVariant(name string, o Options) (Common, Variant, error) {
	tree, err := d.mergeVariant(name)
	if err != nil {
		return Common{}, Variant{}, err
	}
	c, err := decodeConfig(tree, d.Dir)
	if err == nil {
		err = c.applyDatabaseCPU(tree)
	}
	if err != nil {
		return Common{}, Variant{}, err
	}
	if c.Target != nil {
		c.Target.Dir = d.commandDir(c.Target.Dir)
	}
	unscalable := c.scaleLimits(o.Scale)
	scaled, err := c.scale(o)
	if refusal, ok := errors.AsType[*scaleError](err); ok {
		err = tree.ErrorAt(err, refusal.path...)
	}
	return c.Common, Variant{Name: name, Setup: c.Setup, tree: tree, scaled: scaled, unscalable: unscalable}, err
}

// mergeVariant merges a variant's settings over the top level. It checks the keys
// of both first, since the merged tree no longer tells which was written where.
func (d Document) mergeVariant(name string) (*settings.Tree, error) {
	top := d.tree.Only(func(key string) bool { return key != "variants" })
	valid := slices.Concat(settings.Schema[config]().PropertyOrder, []string{"variants"})
	for _, key := range top.Keys() {
		if !slices.Contains(valid, key) {
			return nil, top.At(key).ErrorAt(units.Unknown("key", key, valid))
		}
	}
	own := d.tree.At("variants", name)
	valid = variantKeys()
	for _, key := range own.Keys() {
		if !slices.Contains(valid, key) {
			return nil, own.At(key).ErrorAt(fmt.Errorf("in variant %s: %w", name, units.Unknown("key", key, valid)))
		}
	}
	tree := settings.Merge(top, own)
	if own.At("expect") != nil { // a variant adds to the top-level expectations
		tree = tree.With(settings.Concat(top.At("expect"), own.At("expect")), "expect")
	}
	return tree, nil
}

// decodeConfig decodes a merged tree. A mitigation that an enable fault names,
// and that standby leaves out, is added there with its defaults.
func decodeConfig(tree *settings.Tree, dir string) (config, error) {
	c, err := settings.Decode[config](tree, dir)
	if err != nil {
		return c, err
	}
	standby := tree.At("standby")
	for _, step := range c.Faults {
		if step.Enable == nil {
			continue
		}
		name := step.Enable.Mitigation
		if standby.At(name) == nil && slices.Contains(cache.MitigationNames(), name) {
			standby = standby.With(settings.Text("", "true"), name)
		}
	}
	c.Standby, err = settings.Decode[cache.Mitigations](standby, "", "standby")
	return c, err
}

// defaultInterval is the longest round step, up to 1s, that divides the duration,
// the start of each phase and the window of each expectation.
func (s *Scenario) defaultInterval() time.Duration {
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
