package cache

import (
	"context"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// IDCheck refuses IDs outside 1..MaxID before they cost anything. It does
// nothing against a scraper whose IDs are well formed.
type IDCheck struct{}

func (IDCheck) configure(*store) {}

func (IDCheck) prepare(*instance) installer {
	return func(p *path) {
		refusals := p.counter(record.IDRefusals)
		p.requestLayers.add(func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
			if !id.Valid() {
				countRequest(ctx, refusals)
				return catalog.Product{}, catalog.ErrNotFound
			}
			return next(ctx, id)
		})
	}
}
