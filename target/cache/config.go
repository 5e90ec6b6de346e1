package cache

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// Config is what a Group needs besides its database. Package target documents the fields, as settings.
type Config struct {
	Mitigations Mitigations // on from the start
	Later       Mitigations // prepared at the start, and off until Enable

	Data      catalog.Data
	Instances int
	Workers   int           // of each instance
	TTL       time.Duration // of a product in Redis
	Timeout   time.Duration // of a request, and of a background refresh
	QueryTime time.Duration // of the database, on average
	LateFill  bool
	Seed      uint64
	Dir       string      // for files, such as the fallback snapshot
	History   History     // what the service read before the run; with none, it has seen nothing
	Steady    SteadyState // nil unless the caches start in one

	Changes        ChangeSettings
	OtherProcesses bool // whether they may serve the same tables and keys

	Redis       *redis.UniversalOptions
	Client      ClientSettings
	KeyPrefix   string
	Budget      MemoryBudget
	BackstopTTL time.Duration
}

// possible is every mitigation that is on or may be switched on.
func (c Config) possible() Mitigations { return c.Mitigations.with(c.Later, MitigationNames()...) }

// A Database is the source of truth behind the cache. Package db has the implementation.
type Database interface {
	ChangeLog
	// Product returns catalog.ErrNotFound only if the product does not exist.
	Product(ctx context.Context, id catalog.ID) (catalog.Product, error)
	// Update inserts a product or makes its next version. After an error it may still have committed.
	Update(ctx context.Context, id catalog.ID) (catalog.Product, error)
	// Scan visits the products from first to last, in order.
	Scan(ctx context.Context, first, last catalog.ID, visit func(id catalog.ID, version int64)) error
	// AddToOutbox durably records a product, until a call of DrainOutbox has handled it without error.
	AddToOutbox(ctx context.Context, id catalog.ID) error
	DrainOutbox(ctx context.Context, handle func(ids map[catalog.ID]bool) error) error
}
