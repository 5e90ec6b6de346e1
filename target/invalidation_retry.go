package target

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// An outbox is a table of the deletes that Redis did not take. It is in the
// database because it must outlive both Redis's outage and the instance.
type outbox struct {
	in    *instance
	every time.Duration
}

func newOutbox(in *instance, every time.Duration) *outbox {
	o := &outbox{in: in, every: every}
	if in.first {
		in.loads = append(in.loads, func(context.Context) error {
			in.service.owed.Store(true) // an earlier life may have left some
			in.spawn(o.drain)
			return nil
		})
	}
	return o
}

func (o *outbox) install(p *path) {
	db := o.in.service.db
	p.update = func(ctx context.Context, id ID) (Product, error) {
		product, err := db.update(ctx, id)
		if p.cache.remove(id) == nil {
			return product, err
		}
		// A write whose delete is neither done nor recorded is not acknowledged.
		if err = errors.Join(err, o.add(ctx, id)); err != nil {
			return Product{}, err
		}
		return product, nil
	}
}

func (o *outbox) add(ctx context.Context, id ID) error {
	db := o.in.service.db
	err := db.write(ctx, func(ctx context.Context) error {
		return db.run(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", db.outbox, rand.Int64(), id))
	})
	o.in.service.owed.Store(true)
	if err != nil {
		return fmt.Errorf("record the delete owed for product %d: %w", id, err)
	}
	return nil
}

func (o *outbox) drain(ctx context.Context) {
	owed := &o.in.service.owed
	for pause(ctx, o.every) == nil {
		for more := owed.Swap(false); more; {
			var err error
			if more, err = o.settle(ctx); err != nil {
				owed.Store(true)
				break
			}
		}
	}
}

// settle makes a batch of the deletes that are owed, and only then strikes
// them out. It reports whether there may be more.
func (o *outbox) settle(ctx context.Context) (more bool, err error) {
	const batch, atOnce = 1000, 64
	db := o.in.service.db
	if err := o.in.redis.connect(ctx); err != nil {
		return false, err // which spares the database while Redis is down
	}
	var tickets []string
	ids := map[ID]bool{}
	n, err := db.pairs(ctx, fmt.Sprintf("SELECT ticket, id FROM %s LIMIT %d", db.outbox, batch), func(ticket, id int64) {
		tickets, ids[ID(id)] = append(tickets, strconv.FormatInt(ticket, 10)), true
	})
	if err != nil || n == 0 {
		return false, err
	}
	var deletes errgroup.Group
	deletes.SetLimit(atOnce)
	for id := range ids {
		deletes.Go(func() error { return o.in.evict(id) })
	}
	if err := deletes.Wait(); err != nil {
		return false, err
	}
	return n == batch, db.write(ctx, func(ctx context.Context) error {
		return db.run(ctx, "DELETE FROM "+db.outbox+" WHERE ticket IN ("+strings.Join(tickets, ",")+")")
	})
}
