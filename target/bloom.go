package target

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// Bloom refuses IDs that a filter of all products has never seen. A filter
// that is incomplete would deny real products, so one that is still loading,
// or was lost with Redis, refuses nothing, and every insert is added to every
// instance's filter before it is acknowledged.
type Bloom struct {
	FalsePositive units.Ratio `yaml:"false_positive" default:"0.01%" min:"0.000001%" max:"50%" doc:"The share of absent IDs that the filter lets through when it is at capacity."`
	Capacity      units.Count `yaml:"capacity" max:"100M" scale:"true" doc:"The IDs that it is sized for, inserts included; at least the catalogue."`
	Shared        bool        `yaml:"shared" doc:"Keep one filter in Redis, on plain bitmaps, in place of one in each instance."`
}

// A ruling is what a filter says of an ID.
type ruling int

const (
	cannotTell ruling = iota
	mayExist
	neverSeen
)

func (b *Bloom) geometry(c *Catalog, blockBits uint64) geometry {
	return newGeometry(max(int64(b.Capacity), int64(c.products)), float64(b.FalsePositive), blockBits)
}

func (b *Bloom) prepare(in *instance) func(*path) {
	if b.Shared {
		return b.prepareShared(in)
	}
	f := newFilter(b.geometry(in.service.catalog, 0))
	var loaded atomic.Bool
	in.listeners = append(in.listeners, f.add)
	in.loads = append(in.loads, func(ctx context.Context) error {
		err := f.load(ctx, in.service.db.tables)
		loaded.Store(err == nil)
		return err
	})
	return func(p *path) {
		screen(p, func(id ID) ruling {
			switch {
			case !loaded.Load():
				return cannotTell
			case f.has(id):
				return mayExist
			}
			return neverSeen
		})
	}
}

// screen puts a filter on the path.
func screen(p *path, ask func(ID) ruling) {
	counts := &p.in.service.counts
	refusals, falsePositives := counts.of(record.BloomRefusals), counts.of(record.BloomFalsePositives)
	p.aroundRequest = append(p.aroundRequest, func(next Source) Source {
		return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
			ruled := ask(id)
			if ruled == neverSeen {
				countRequest(ctx, refusals)
				return Product{}, ErrNotFound
			}
			product, err := next.Product(ctx, id)
			if err != nil && ruled == mayExist && errors.Is(err, ErrNotFound) {
				countRequest(ctx, falsePositives)
			}
			return product, err
		})
	})
}
