package target

import (
	"context"
	"errors"

	"golang.org/x/time/rate"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// DBLimit caps the rate of database reads with a token bucket. A read over the
// cap fails at once: waiting would fill the workers, which is the outage.
type DBLimit struct {
	Rate  units.Rate  `yaml:"rate" default:"800" min:"0.001" max:"10M" scale:"true" doc:"Reads a second, shared equally among the instances."`
	Burst units.Ratio `yaml:"burst" default:"10%" doc:"The share of a second's reads that may come at once, on top of the rate."`
}

var errLimited = errors.New("the database's rate limit is reached")

func (l *DBLimit) prepare(in *instance) func(*path) {
	share := float64(l.Rate) / float64(in.service.config.Service.Instances)
	bucket := rate.NewLimiter(rate.Limit(share), max(int(share*float64(l.Burst)), 1))
	return func(p *path) {
		shed := in.service.counts.of(record.DBShed)
		p.aroundQuery = append(p.aroundQuery, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				if !bucket.Allow() {
					shed.Add(1)
					return Product{}, errLimited
				}
				return next.Product(ctx, id)
			})
		})
	}
}
