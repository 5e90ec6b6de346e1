package target

import (
	"context"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// Fallback answers a read that failed with the best that is at hand: the local
// cache's stale copy, then a snapshot on disk, then a placeholder. Having no
// copy says nothing of whether the product exists, so it never gives a 404.
//
// While Redis is down the copies come before the database, which could not
// take Redis's load.
type Fallback struct {
	Stale       bool        `yaml:"stale" default:"true" doc:"Serve local_cache's copy even though it has expired or been written since."`
	Snapshot    units.Ratio `yaml:"snapshot" default:"10%" doc:"The share of the catalogue, most popular first, that is written to disk at start."`
	Placeholder bool        `yaml:"placeholder" default:"true" doc:"With no copy, answer with a placeholder in place of an error."`
}

func (f *Fallback) prepare(in *instance) func(*path) {
	return func(p *path) {
		fromStale, fromSnapshot := in.service.counts.of(record.FallbackStale), in.service.counts.of(record.FallbackSnapshot)

		p.aroundOutage = append(p.aroundOutage, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				if product, ok := f.copyOf(p, id); ok {
					return product, nil
				}
				return next.Product(ctx, id)
			})
		})

		p.aroundRequest = append(p.aroundRequest, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				product, err := next.Product(ctx, id)
				if !answered(err) {
					product, err = f.insteadOf(err, p, id)
				}
				switch product.origin {
				case staleCopy:
					countRequest(ctx, fromStale)
				case snapshotCopy:
					countRequest(ctx, fromSnapshot)
				}
				return product, err
			})
		})
	}
}

func (f *Fallback) insteadOf(err error, p *path, id ID) (Product, error) {
	if product, ok := f.copyOf(p, id); ok {
		return product, nil
	}
	if f.Placeholder {
		return placeholder(id), nil
	}
	return Product{}, err
}

func (f *Fallback) copyOf(p *path, id ID) (Product, bool) {
	if f.Stale {
		if product, ok := p.local.stale(id); ok {
			return product, true
		}
	}
	return p.in.service.snapshot.product(id)
}
