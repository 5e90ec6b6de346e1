package cache

import (
	"context"
	"errors"

	"golang.org/x/time/rate"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// DBLimit caps the rate of database reads with a token bucket. A read over the
// cap fails at once: waiting would fill the workers, which is the outage.
type DBLimit struct {
	Rate  units.Rate  `yaml:"rate" default:"800" min:"0.001" max:"10M" scale:"true" doc:"Reads a second, shared equally among the instances."`
	Burst units.Ratio `yaml:"burst" default:"10%" doc:"The share of a second's reads that may come at once, on top of the rate."`
}

var errLimited = errors.New("the database's rate limit is reached")

func (DBLimit) configure(*store) {}

func (l DBLimit) prepare(in *instance) installer {
	share := float64(l.Rate) / float64(in.group.config.Instances)
	bucket := rate.NewLimiter(rate.Limit(share), max(int(share*float64(l.Burst)), 1))
	return func(p *path) {
		shed := p.counter(record.DBShed)
		p.queryLayers.add(func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
			if !bucket.Allow() {
				shed.Add(1)
				return catalog.Product{}, errLimited
			}
			return next(ctx, id)
		})
	}
}
