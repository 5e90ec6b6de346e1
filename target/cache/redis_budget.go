package cache

import (
	"context"
	"errors"
	"math/bits"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/units"
)

// A MemoryBudget keeps the service from filling a Redis that holds someone
// else's data. The service asks it before every command and every connection.
type MemoryBudget interface {
	// Reserve sets bytes aside, or says why they cannot be had.
	Reserve(bytes int64) error
	// Release ends a reservation, of which Redis may have kept some.
	Release(bytes, kept int64)
	// Exhausted is closed once the budget refuses everything. Err then says why.
	Exhausted() <-chan struct{}
	Err() error
}

const (
	// keyOverhead is what Redis spends on a key besides its name and value: an
	// object, and an entry and a bucket in the tables of keys and of expiries.
	keyOverhead = 128
	// connectionCost covers a connection's query and reply buffers.
	connectionCost = 64 << 10
	// lateDelivery is how long a command that got no answer may still be on its
	// way to Redis, held up by a fault or by the network.
	lateDelivery = 10 * time.Second
)

// allocatedSize rounds a string's length up as Redis's allocator does: it adds a
// header, and has four sizes between one power of two and the next.
func allocatedSize(length int) int64 {
	const header = 10
	size := uint64(length + header)
	step := max(uint64(1)<<bits.Len64(size)/8, 16)
	return int64((size + step - 1) / step * step)
}

// budgetHook charges all that a node's client sends to a MemoryBudget. As a
// hook it sees every command, whichever mitigation or pipeline sent it.
type budgetHook struct {
	budget    MemoryBudget
	valueSize units.Size
	poolSize  int64
	opened    atomic.Int64 // connections, in all
}

// cost is the most that commands can add to Redis's memory: while they run,
// which counts the buffers of queries and replies, and once they are answered.
func (h *budgetHook) cost(cmds ...redis.Cmder) (running, kept int64) {
	for _, cmd := range cmds {
		switch cmd.Name() {
		case "get":
			running += allocatedSize(headerSize + int(h.valueSize))
		case "getrange":
			running += allocatedSize(sharedBlockBytes)
		case "publish":
			running += argumentBytes(cmd)
		case "set", "eval":
			stored := keyOverhead + argumentBytes(cmd)
			running += 2 * stored
			kept += stored
		}
	}
	return running, kept
}

func argumentBytes(cmd redis.Cmder) (bytes int64) {
	for _, argument := range cmd.Args()[1:] {
		switch text := argument.(type) {
		case string:
			bytes += allocatedSize(len(text))
		case []byte:
			bytes += allocatedSize(len(text))
		}
	}
	return bytes
}

// charge calls send if the budget has room for the commands.
func (h *budgetHook) charge(send func() error, cmds ...redis.Cmder) error {
	running, kept := h.cost(cmds...)
	if running == 0 {
		return send() // a delete, say, which must work even with no room left
	}
	if err := h.budget.Reserve(running); err != nil {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
	err := send()
	_, replied := errors.AsType[redis.Error](err)
	if err == nil || replied || kept == 0 {
		h.budget.Release(running, kept)
		return err
	}
	// The commands got no answer, so Redis may yet receive them and keep their values.
	h.budget.Release(running-kept, 0)
	time.AfterFunc(lateDelivery, func() { h.budget.Release(kept, kept) })
	return err
}

func (h *budgetHook) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if err := h.budget.Reserve(connectionCost); err != nil {
			return nil, err
		}
		conn, err := dial(ctx, network, addr)
		// A fault causes thousands of dials. Those that fail cost Redis nothing, and
		// those beyond the pool's size replace connections that were paid for.
		var kept int64
		if err == nil {
			opened := h.opened.Add(1)
			if opened <= h.poolSize {
				kept = connectionCost
			}
		}
		h.budget.Release(connectionCost, kept)
		return conn, err
	}
}

func (h *budgetHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return h.charge(func() error { return next(ctx, cmd) }, cmd)
	}
}

func (h *budgetHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return h.charge(func() error { return next(ctx, cmds) }, cmds...)
	}
}
