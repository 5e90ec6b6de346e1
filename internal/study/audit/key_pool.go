package audit

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/loadgen"
)

const (
	maxKeys     = 20_000 // of the traffic's most popular, which are all that an audit uses
	maxWarmKeys = 16
)

// A keyPool divides the traffic's keys between those that are kept cached, and those that experiments use up.
type keyPool struct {
	all    []string // the most popular first
	warm   []string // the first of those that exist
	fresh  []string // not asked for yet, in the order in which they are taken
	used   []string // taken, and so cached by now
	absent []string // of all: those that were answered as not found
	random *rand.Rand
}

func newKeyPool(plan loadgen.Plan, reads loadgen.Stream, random *rand.Rand) (*keyPool, error) {
	plan.Streams = []loadgen.Stream{reads}
	all, err := plan.PopularKeys(maxKeys, 0, plan.Duration)
	if err == nil && len(all) == 0 {
		err = reads.WrapError(errors.New("it reads no key"))
	}
	return &keyPool{all: all, random: random}, err
}

// mostPopular gives the keys to keep warm. Most of a short list is left for the experiments.
func (p *keyPool) mostPopular() []string { return p.all[:min(maxWarmKeys, max(1, len(p.all)/5))] }

// fill makes every key fresh, but for those that have been asked for. The less popular half comes first, since a
// service may have loaded the rest into its own memory.
func (p *keyPool) fill(asked []string) {
	p.fresh = slices.DeleteFunc(slices.Clone(p.all), func(key string) bool { return slices.Contains(asked, key) })
	slices.Reverse(p.fresh)
	for _, half := range [][]string{p.fresh[:len(p.fresh)/2], p.fresh[len(p.fresh)/2:]} {
		p.random.Shuffle(len(half), func(i, j int) { half[i], half[j] = half[j], half[i] })
	}
}

// take returns up to n fresh keys.
func (p *keyPool) take(n int) []string {
	n = min(n, len(p.fresh))
	taken := p.fresh[:n:n]
	p.fresh, p.used = p.fresh[n:], append(p.used, taken...)
	return taken
}

// markUsed is for a key that was asked for without being taken.
func (p *keyPool) markUsed(key string) {
	if i := slices.Index(p.fresh, key); i >= 0 {
		p.fresh, p.used = slices.Delete(slices.Clone(p.fresh), i, i+1), append(p.used, key)
	}
}

// noteAbsent remembers the listed keys that turned out not to exist.
func (p *keyPool) noteAbsent(all answers) {
	for _, a := range all.where(answer.isNotFound) {
		if !p.isAbsent(a.Key) {
			p.absent = append(p.absent, a.Key)
		}
	}
}

func (p *keyPool) isAbsent(key string) bool { return slices.Contains(p.absent, key) }

// lostKeys returns up to n keys that are in no cache. It returns fewer, or none, if it cannot get more.
func (a *auditor) lostKeys(ctx context.Context, n int) []string {
	if a.baseline.cannotLoseKeys != "" {
		return nil
	}
	if len(a.keys.fresh) < n {
		a.loseUsedKeys(ctx)
	}
	return a.keys.take(n)
}

// loseUsedKeys makes the used keys fresh again, unless the service may still hold them in its own memory.
func (a *auditor) loseUsedKeys(ctx context.Context) {
	used := slices.DeleteFunc(a.keys.used, a.keys.isAbsent)
	a.keys.used = nil
	if a.baseline.hasLocalCache || len(used) < 2 {
		return
	}
	isLost := func(key keystats.Key) bool { return a.baseline.isLostKeyName(key.Name) && a.wire.isCacheKey(key.Name) }
	if err := a.hider.forget(ctx, isLost); err != nil {
		a.note("Keys could not be used a second time: %v.", err)
		return
	}
	// The first read also brings back any keys that all rebuilds share.
	if a.baseline.rebuilds(a.read(ctx, used[0]).traffic) > 0 {
		a.keys.fresh, a.keys.used = slices.Concat(a.keys.fresh, used[1:]), used[:1:1]
	}
}

// tooFewKeys is the result of a check that could not get the lost keys that it needs.
func (a *auditor) tooFewKeys(needed int) result {
	if a.baseline.cannotLoseKeys != "" {
		return unknown("%s", a.baseline.cannotLoseKeys)
	}
	return unknown("This check needs %s that no cache holds. Give more with --keys or --ids.",
		counted(needed, "key", "keys"))
}

// onRebuiltKey runs an experiment on a key that exists, given the read that has just rebuilt and cached it.
func (a *auditor) onRebuiltKey(ctx context.Context, experiment func(first observation) result) result {
	return a.onLostKey(ctx, func(key string) (result, answers) {
		first := a.read(ctx, key)
		if len(first.served()) == 0 {
			return spoiled("A read of a lost key failed, with %s.", first.commonest().describe()), first.answers
		}
		a.awaitFills(ctx)
		first.traffic = a.wire.since(first.began)
		return experiment(first), nil
	})
}

// onLostKey runs an experiment on one lost key, and on another if that one does not exist.
func (a *auditor) onLostKey(ctx context.Context, experiment func(key string) (_ result, first answers)) result {
	const tries = 8
	for range tries {
		keys := a.lostKeys(ctx, 1)
		if len(keys) == 0 {
			return a.tooFewKeys(1)
		}
		found, first := experiment(keys[0])
		a.keys.noteAbsent(first)
		if !a.keys.isAbsent(keys[0]) {
			return found
		}
	}
	return unknown("%d keys in a row did not exist. Give real ones with --keys or --ids.", tries)
}
