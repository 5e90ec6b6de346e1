package cache

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// Bloom refuses IDs that a Bloom filter of all products has never seen. By default each instance has its own
// filter; bloom_shared.go keeps one in Redis.
//
// The race: a filter that lacks a real product turns it into a 404. So a filter that is still loading, or
// was lost with Redis, refuses nothing. A filter also lacks what was inserted after it was loaded, so it
// refuses only what the instance's insertSet has never seen either.
type Bloom struct {
	FalsePositive units.Ratio `yaml:"false_positive" default:"0.01%" min:"0.000001%" max:"50%" doc:"The share of absent IDs that the filter lets through when it is at capacity."`
	Capacity      units.Count `yaml:"capacity" max:"100M" scale:"true" doc:"The IDs that it is sized for, inserts included; at least the catalogue."`
	Shared        bool        `yaml:"shared" doc:"Keep one filter in Redis, on plain bitmaps, in place of one in each instance."`
}

// A membership is what a filter says of an ID.
type membership int

const (
	cannotTell membership = iota
	mayExist
	neverSeen
	outOfDate // never seen, by an instance that may have missed inserts
)

// errOutOfDate is for an ID that would be refused if the instance still had its lease. It has lost that because
// the database does not answer, and passing a scraper's requests on would keep the database from recovering.
var errOutOfDate = errors.New("cannot tell whether the product exists: the change log is out of reach")

func (b Bloom) layout(d catalog.Data, blockBits uint64) bloomLayout {
	return newBloomLayout(max(b.Capacity, d.Products), float64(b.FalsePositive), blockBits)
}

func (Bloom) configure(*store) {}

func (b Bloom) prepare(in *instance) installer {
	if b.Shared {
		return b.prepareShared(in)
	}
	filter := newBloomFilter(b.layout(in.group.config.Data, 0))
	var loaded atomic.Bool
	in.onStart = append(in.onStart, func(ctx context.Context) error {
		err := filter.load(ctx, in.group.db, 1)
		loaded.Store(err == nil)
		return err
	})
	return func(p *path) {
		addBloomLayer(p, func(_ context.Context, id catalog.ID) membership {
			switch {
			case !loaded.Load():
				return cannotTell
			case filter.mayContain(id):
				return mayExist
			}
			return neverSeen
		})
	}
}

// addBloomLayer refuses the IDs that test has never seen.
func addBloomLayer(p *path, test func(context.Context, catalog.ID) membership) {
	refusals, falsePositives := p.counter(record.BloomRefusals), p.counter(record.BloomFalsePositives)
	p.requestLayers.add(func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
		result := test(ctx, id)
		if result == neverSeen {
			result = p.in.inserts.test(id)
		}
		switch result {
		case neverSeen:
			countRequest(ctx, refusals)
			return catalog.Product{}, catalog.ErrNotFound
		case outOfDate:
			return catalog.Product{}, errOutOfDate
		}
		product, err := next(ctx, id)
		if result == mayExist && errors.Is(err, catalog.ErrNotFound) {
			countRequest(ctx, falsePositives)
		}
		return product, err
	})
}
