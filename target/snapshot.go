package target

import (
	"bufio"
	"context"
	"errors"
	"math"
	"os"

	"github.com/cachedrill/cachedrill/units"
)

// A snapshot is the pages of the most popular products in one file, as they
// were when the service started. Pages are all of one size, so it needs no index.
type snapshot struct {
	file     *os.File
	products ID
	pageSize int64
}

func writeSnapshot(ctx context.Context, s *Service, share units.Ratio) (*snapshot, error) {
	data := s.config.Data
	products := units.Count(math.Round(float64(share) * float64(data.Products)))
	if err := checkStored("fallback.snapshot", products, data.ValueSize); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.config.Backends.Dir, "cachedrill-snapshot-")
	if err != nil {
		return nil, err
	}
	// Without a name the file goes with the process, however that ends.
	unlinked := os.Remove(file.Name())
	w := bufio.NewWriterSize(file, 1<<20)
	scanned := s.db.scan(ctx, 1, ID(products), func(id ID, version int64) {
		_, _ = w.Write(s.catalog.Product(id, version).Body) // Flush reports the error
	})
	if err := errors.Join(unlinked, scanned, w.Flush()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &snapshot{file, ID(products), int64(data.ValueSize)}, nil
}

func (s *snapshot) product(id ID) (Product, bool) {
	if id < 1 || id > s.products {
		return Product{}, false
	}
	page := make([]byte, s.pageSize)
	if _, err := s.file.ReadAt(page, int64(id-1)*s.pageSize); err != nil {
		return Product{}, false
	}
	p, ok := ParseProduct(page)
	p.origin = snapshotCopy
	return p, ok && p.ID == id
}

func (s *snapshot) close() error {
	if s == nil {
		return nil
	}
	return s.file.Close()
}
