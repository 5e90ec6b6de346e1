package db

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// AddToOutbox durably records a product for a later DrainOutbox.
func (db *DB) AddToOutbox(ctx context.Context, id catalog.ID) error {
	return db.pool.write(ctx, func(ctx context.Context) error {
		return db.exec(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", db.outbox, rand.Int64(), id))
	})
}

// DrainOutbox hands the recorded products to handle, a batch at a time, and removes a batch only once handle
// has succeeded. Rows are removed by ticket and not by ID, so a product that is recorded again meanwhile stays.
func (db *DB) DrainOutbox(ctx context.Context, handle func(ids map[catalog.ID]bool) error) error {
	const batchSize = 1000
	nextBatch := fmt.Sprintf("SELECT id, ticket FROM %s LIMIT %d", db.outbox, batchSize)
	for {
		var tickets []string
		ids := map[catalog.ID]bool{}
		n, err := db.queryIDs(ctx, nextBatch, func(id catalog.ID, ticket int64) {
			ids[id] = true
			tickets = append(tickets, strconv.FormatInt(ticket, 10))
		})
		if err != nil || n == 0 {
			return err
		}
		if err := handle(ids); err != nil {
			return err
		}
		err = db.pool.write(ctx, func(ctx context.Context) error {
			return db.exec(ctx, "DELETE FROM "+db.outbox+" WHERE ticket IN ("+strings.Join(tickets, ",")+")")
		})
		if err != nil || n < batchSize {
			return err
		}
	}
}
