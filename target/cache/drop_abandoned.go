package cache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// DropAbandoned does no work for a request that is past its deadline, or whose client has hung up. It looks when
// the request leaves the queue, and from its asking for the database until it has a connection. A query that has
// begun is left to finish, since the database would run it anyway and its answer can fill the cache.
//
// The race: a request may lead a lookup that others follow, and their clients may still be there. So its error
// says that it ran out of time, which makes a follower take over the lookup in place of sharing the failure.
type DropAbandoned struct{}

// ClientKey is the key under which a request's context may hold another, which ends when its client hangs up. The
// request's own context does not end then: a service knows of a hang-up only if it looks.
type ClientKey struct{}

var errAbandoned = fmt.Errorf("the client has gone: %w", context.DeadlineExceeded)

func (DropAbandoned) configure(*store) {}

func (DropAbandoned) prepare(*instance) installer {
	return func(p *path) {
		l := dropLayer{p.counter(record.Dropped)}
		p.requestLayers.add(l.check)
		for _, toDatabase := range []*chain{&p.queryLayers, &p.writeLayers} {
			toDatabase.add(l.check)
			toDatabase.add(l.watch)
		}
	}
}

type dropLayer struct{ dropped *atomic.Int64 }

// check drops a request whose client has gone already.
func (l dropLayer) check(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	client, connected := ctx.Value(ClientKey{}).(context.Context)
	gone := ctx.Err() != nil || connected && client.Err() != nil
	if gone && !isBackground(ctx) {
		return l.drop()
	}
	return next(ctx, id)
}

// watch drops a request whose client goes while it waits in the database's queue.
func (l dropLayer) watch(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	client, connected := ctx.Value(ClientKey{}).(context.Context)
	if deadline, bounded := ctx.Deadline(); connected && bounded {
		BeforeWait(ctx) // the layers within will not see this context
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(client, deadline)
		defer cancel()
	}
	product, err := next(ctx, id)
	if err != nil && errors.Is(err, ctx.Err()) && !isBackground(ctx) {
		return l.drop()
	}
	return product, err
}

func (l dropLayer) drop() (catalog.Product, error) {
	l.dropped.Add(1)
	return catalog.Product{}, errAbandoned
}
