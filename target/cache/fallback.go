package cache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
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
	Snapshot    units.Ratio `yaml:"snapshot" default:"10%" doc:"How many products each instance keeps on disk, as a share of the catalogue: those that it serves most."`
	Placeholder bool        `yaml:"placeholder" default:"true" doc:"With no copy, answer with a placeholder in place of an error."`
}

func (Fallback) configure(*store) {}

func (f Fallback) prepare(in *instance) installer {
	c := in.group.config
	disk := newSnapshot(int(f.snapshotProducts(c.Data)), int(c.Data.ValueSize), c.Seed+uint64(in.index))
	if disk.capacity > 0 {
		in.onWrite = append(in.onWrite, disk.noteWrite)
		in.onStart = append(in.onStart, func(ctx context.Context) error { return startSnapshot(ctx, in, disk) })
	}
	return func(p *path) {
		l := &fallbackLayer{f, p, disk, p.counter(record.FallbackStale), p.counter(record.FallbackSnapshot)}
		p.outageLayers.add(l.preferCopy)
		p.requestLayers.add(l.replaceFailure)
	}
}

// startSnapshot opens the file that the instance left on its disk, or else creates one, and keeps it up to date.
func startSnapshot(ctx context.Context, in *instance, s *snapshot) (err error) {
	if file := &in.group.snapshotFiles[in.index]; *file != nil {
		err = s.open(ctx, *file)
	} else {
		*file, err = s.create(in)
	}
	if err != nil {
		return fmt.Errorf("start the fallback snapshot: %w", err)
	}
	in.runInBackground(s.keep)
	return nil
}

func (f Fallback) snapshotProducts(d catalog.Data) units.Count {
	return units.Count(math.Round(float64(f.Snapshot) * float64(d.Products)))
}

type fallbackLayer struct {
	Fallback
	path                    *path
	disk                    *snapshot
	fromStale, fromSnapshot *atomic.Int64
}

// preferCopy runs when Redis has failed, and spares the database if it can.
func (l *fallbackLayer) preferCopy(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	if product, ok := l.findCopy(id); ok {
		return product, nil
	}
	return next(ctx, id)
}

// replaceFailure runs around the whole read, so it also counts the copies that preferCopy gave, and
// shows the snapshot every answer, those of the local cache included.
func (l *fallbackLayer) replaceFailure(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	product, err := next(ctx, id)
	if err == nil && product.Origin == catalog.Current && !product.Placeholder {
		l.disk.observe(&product)
	}
	if !catalog.Answered(err) && !errors.Is(err, errAbandoned) {
		if found, ok := l.findCopy(id); ok {
			product, err = found, nil
		} else if l.Placeholder {
			product, err = catalog.Placeholder(id), nil
		}
	}
	switch product.Origin {
	case catalog.StaleCopy:
		countRequest(ctx, l.fromStale)
	case catalog.SnapshotCopy:
		countRequest(ctx, l.fromSnapshot)
	}
	return product, err
}

func (l *fallbackLayer) findCopy(id catalog.ID) (catalog.Product, bool) {
	if l.Stale {
		if product, ok := l.path.local.stale(id); ok {
			return product, true
		}
	}
	return l.disk.read(id)
}
