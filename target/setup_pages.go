package target

import (
	"context"

	"github.com/cachedrill/cachedrill/target/db"
)

// LoadPages adds the tables that database.cpu needs. It comes after LoadDatabase.
func LoadPages(ctx context.Context, b Backends) error { return db.LoadPages(ctx, b.dbLocation()) }
