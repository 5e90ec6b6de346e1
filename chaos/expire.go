package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/cachedrill/cachedrill/units"
)

// Expire ends the life of cached keys, as if their TTL had run out. Only the traffic
// can say which keys Top stands for, so such a fault must be Aimed before it is played.
type Expire struct {
	IDs []string    `yaml:"ids" doc:"The products, or your own service's keys, to expire."`
	Top units.Count `yaml:"top" scale:"true" max:"10M" doc:"Expire this many of the keys that the traffic asks for most."`

	unread bool // the traffic asks for none of the keys afterwards
}

// Check allows one way of choosing the keys.
func (e Expire) Check() error {
	if (len(e.IDs) > 0) == (e.Top > 0) {
		return errors.New("expire needs either ids or top")
	}
	return nil
}

func (e Expire) describe(string) traits {
	t := traits{label: "Key expired", instant: true, supportedBy: e.supportedBy}
	if n := max(e.Top, units.Count(len(e.IDs))); n > 1 {
		t.label = fmt.Sprintf("%s keys expired", n)
	}
	if e.unread {
		t.missed = errors.New("the traffic asks for none of its keys afterwards, so they were left alone")
	}
	return t
}

func (e Expire) supportedBy(can Abilities) error {
	if !can.Expire {
		return errors.New("expiring the keys of your own service needs target.redis_key and --allow-expire")
	}
	if !can.NumericIDs {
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
	if e.unread {
		return nil, nil
	}
	return nil, fc.targets.Service.Expire(ctx, e.IDs)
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
