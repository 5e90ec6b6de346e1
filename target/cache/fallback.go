package cache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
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
	Snapshot    units.Ratio `yaml:"snapshot" default:"10%" doc:"The share of the catalogue, most popular first, that is written to disk at start."`
	Placeholder bool        `yaml:"placeholder" default:"true" doc:"With no copy, answer with a placeholder in place of an error."`
}

func (Fallback) configure(*store) {}

func (f Fallback) prepare(in *instance) installer {
	disk := sharedState[snapshot](in.group)
	if in.first && disk.file == nil { // a restart keeps the snapshot
		in.onStart = append(in.onStart, func(ctx context.Context) error {
			if err := disk.write(ctx, in.group, f.snapshotProducts(in.group.config.Data)); err != nil {
				return fmt.Errorf("write the fallback snapshot: %w", err)
			}
			return nil
		})
	}
	return func(p *path) {
		l := &fallbackLayer{f, p, disk, p.counter(record.FallbackStale), p.counter(record.FallbackSnapshot)}
		p.outageLayers.add(l.preferCopy)
		p.requestLayers.add(l.replaceFailure)
	}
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

// replaceFailure runs around the whole read, so it also counts the copies that preferCopy gave.
func (l *fallbackLayer) replaceFailure(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	product, err := next(ctx, id)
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

// A snapshot is the pages of the most popular products in one file, as they were when the service first
// started. It is written before any request. Pages are all of one size, so it needs no index.
type snapshot struct {
	file     *os.File
	products catalog.ID
	pageSize int64
}

func (s *snapshot) write(ctx context.Context, g *Group, products units.Count) error {
	file, err := os.CreateTemp(g.config.Dir, "cachedrill-snapshot-")
	if err != nil {
		return err
	}
	context.AfterFunc(g.ctx, func() { _ = file.Close() })
	*s = snapshot{file, catalog.ID(products), int64(g.config.Data.ValueSize)}
	// Without a name the file goes with the process, however that ends.
	removeErr := os.Remove(file.Name())
	w := bufio.NewWriterSize(file, 1<<20)
	scanErr := g.db.Scan(ctx, 1, s.products, func(id catalog.ID, version int64) {
		_, _ = w.Write(g.catalog.Product(id, version).Body) // Flush reports the error
	})
	return errors.Join(removeErr, scanErr, w.Flush())
}

func (s *snapshot) read(id catalog.ID) (catalog.Product, bool) {
	if id < 1 || id > s.products {
		return catalog.Product{}, false
	}
	page := make([]byte, s.pageSize)
	if _, err := s.file.ReadAt(page, int64(id-1)*s.pageSize); err != nil {
		return catalog.Product{}, false
	}
	product, ok := catalog.ParseProduct(page)
	product.Origin = catalog.SnapshotCopy
	return product, ok && product.ID == id
}
