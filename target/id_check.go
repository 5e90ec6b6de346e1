package target

import (
	"context"

	"github.com/cachedrill/cachedrill/record"
)

// IDCheck refuses IDs outside 1..MaxID before they cost anything. It does
// nothing against a scraper whose IDs are well formed.
type IDCheck struct{}

func (*IDCheck) prepare(in *instance) func(*path) {
	return func(p *path) {
		refusals := in.service.counts.of(record.IDRefusals)
		p.aroundRequest = append(p.aroundRequest, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				if !id.valid() {
					countRequest(ctx, refusals)
					return Product{}, ErrNotFound
				}
				return next.Product(ctx, id)
			})
		})
	}
}
