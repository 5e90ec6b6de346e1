package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/units"
)

// Expire ends the life of cached keys, as if their TTL had run out. If the scenario
// can name the service's keys, its traffic says which ones Top stands for, and the fault must
// be Aimed before it is played. If not, Top is the hottest keys that the wire has shown.
type Expire struct {
	IDs []string    `yaml:"ids" doc:"The products, or your own service's keys, to expire."`
	Top units.Count `yaml:"top" scale:"true" max:"10M" doc:"Expire this many of the keys that are asked for most."`

	unread bool // the traffic asks for none of the keys afterwards
}

// A KeyExpirer expires the keys of a user's service, and says how many of them it found in Redis.
type KeyExpirer interface {
	// ExpireNamed expires the keys that hold these IDs.
	ExpireNamed(ctx context.Context, ids []string) (expired int, err error)
	// ExpireHottest expires up to n of the keys that the service has looked up most.
	ExpireHottest(ctx context.Context, n int) (expired int, err error)
}

// Check allows one way of choosing the keys.
func (e Expire) Check() error {
	if (len(e.IDs) > 0) == (e.Top > 0) {
		return errors.New("expire needs either ids or top")
	}
	return nil
}

func (e Expire) describe(string) traits {
	t := traits{label: expiredLabel(len(e.IDs)), instant: true, supportedBy: e.supportedBy}
	if e.Top > 1 { // the wire may have shown fewer
		t.label = "Up to " + expiredLabel(int(e.Top))
	}
	if e.unread {
		t.missed = errors.New("the traffic asks for none of its keys afterwards, so they were left alone")
	}
	return t
}

func expiredLabel(keys int) string {
	if keys <= 1 {
		return "Key expired"
	}
	return fmt.Sprintf("%s keys expired", units.Count(keys))
}

func (e Expire) supportedBy(can Abilities) error {
	const permission = "on a Redis that cachedrill did not start, it also needs --allow-expire"
	switch {
	case can.ExpireHottest && e.Top > keystats.MaxHottest:
		return fmt.Errorf("the wire ranks at most %d keys; for more, give target.redis_key", keystats.MaxHottest)
	case can.ExpireHottest && e.Top > 0:
		return nil
	case !can.Expire && e.Top > 0:
		return errors.New("expiring the keys of your own service needs proxies.redis or target.redis_key; " + permission)
	case !can.Expire:
		return errors.New("expiring the keys of your own service by ids needs target.redis_key; " + permission)
	case !can.NumericIDs:
		return nil
	}
	_, err := ProductIDs(e.IDs)
	return err
}

// Aimed returns the fault for the keys that e stands for in one run's traffic.
// Read says whether that traffic asks for any of them after the fault.
func (e Expire) Aimed(keys []string, read bool) *Expire {
	if !read {
		return &Expire{IDs: e.IDs, Top: e.Top, unread: true}
	}
	return &Expire{IDs: keys}
}

func (e Expire) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	var expired int
	var err error
	switch {
	case e.unread:
		return nil, nil
	case fc.targets.KeyExpirer == nil:
		return nil, fc.targets.Service.Expire(ctx, e.IDs)
	case e.Top > 0: // it was not Aimed
		expired, err = fc.targets.KeyExpirer.ExpireHottest(ctx, int(e.Top))
	default:
		expired, err = fc.targets.KeyExpirer.ExpireNamed(ctx, e.IDs)
	}
	if err == nil {
		label := expiredLabel(expired)
		fc.finalLabel.Store(&label)
	}
	return nil, err
}

// ProductIDs reads the keys of a service whose products are numbered from 1.
func ProductIDs(keys []string) ([]int64, error) {
	ids := make([]int64, len(keys))
	for i, key := range keys {
		n, err := units.ParseCount(key)
		if err != nil || n < 1 {
			return nil, fmt.Errorf("%q is not a product ID, which is a number from 1", key)
		}
		ids[i] = int64(n)
	}
	return ids, nil
}
