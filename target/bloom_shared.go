package target

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// A sharedFilter is a Bloom filter in plain Redis strings. Each block starts
// with a byte that only a full load sets, and one GETRANGE reads that byte and
// the block together, so a filter that was flushed or evicted is never
// mistaken for one that has seen nothing.
type sharedFilter struct {
	geometry
	in      *instance
	name    string // of its keys, less their number; it holds the geometry
	loading atomic.Bool
}

const (
	sharedBlockBits = 4096 // smaller blocks fill unevenly and let more through
	sharedStride    = 1 + sharedBlockBits/8
	blocksPerKey    = 128 // 64 KiB: no big value, and a Cluster shares the work
	loadedMark      = 0xff
)

func (b *Bloom) prepareShared(in *instance) func(*path) {
	f := &sharedFilter{geometry: b.geometry(in.service.catalog, sharedBlockBits), in: in}
	f.name = fmt.Sprintf("%sbloom:%dx%d:", in.service.config.Backends.prefix(), f.blocks, f.probes)
	if in.first {
		in.loads = append(in.loads, f.load)
	}
	return func(p *path) {
		p.onInsert = append(p.onInsert, func(id ID) { f.add(&p.cache.redis, id) })
		screen(p, func(id ID) ruling {
			if p.local.holds(id) {
				return cannotTell // asking would cost the round trip that the local cache saves
			}
			return f.ask(&p.cache.redis, id)
		})
	}
}

// place returns the key of a block and its first byte there.
func (f *sharedFilter) place(block uint64) (key string, offset uint64) {
	return f.name + strconv.FormatUint(block/blocksPerKey, 10), block % blocksPerKey * sharedStride
}

func (f *sharedFilter) ask(client *redisClient, id ID) ruling {
	block, hash := f.block(id)
	key, offset := f.place(block)
	cmd := redis.NewStringCmd(context.Background(), "getrange", key, offset, offset+sharedStride-1)
	if client.do(key, cmd) != nil {
		return cannotTell
	}
	bitmap := cmd.Val()
	if len(bitmap) != sharedStride || bitmap[0] != loadedMark {
		f.reload()
		return cannotTell
	}
	for probe := range f.probes {
		// An insert's bits are missing if Redis was down, or has failed over since.
		if bit := f.bit(hash, probe); bitmap[1+bit/8]&(0x80>>(bit%8)) == 0 && !f.in.service.inserted.has(id) {
			return neverSeen
		}
	}
	return mayExist
}

// setBitsScript leaves a missing key to the next load. SETBIT would make it anew, with no TTL.
const setBitsScript = `
if redis.call('exists', KEYS[1]) == 0 then return 0 end
for _, bit in ipairs(ARGV) do redis.call('setbit', KEYS[1], bit, 1) end
return 1`

func (f *sharedFilter) add(client *redisClient, id ID) {
	block, hash := f.block(id)
	key, offset := f.place(block)
	bits := make([]string, f.probes)
	for probe := range f.probes {
		bits[probe] = strconv.FormatUint((offset+1)*8+f.bit(hash, probe), 10)
	}
	_, _ = client.eval(setBitsScript, []string{key}, bits...) // ask does not rely on it
}

// reload loads the filter again in the background, at most once a second.
func (f *sharedFilter) reload() {
	if !f.loading.CompareAndSwap(false, true) {
		return
	}
	f.in.spawn(func(ctx context.Context) {
		defer f.loading.Store(false)
		_ = f.load(ctx) // the next lookup that finds it missing tries again
		_ = pause(ctx, time.Second)
	})
}

func (f *sharedFilter) load(ctx context.Context) error {
	whole := newFilter(f.geometry)
	if err := whole.load(ctx, f.in.service.db.tables); err != nil {
		return err
	}
	const blockWords = sharedBlockBits / 64
	for first := uint64(0); first < f.blocks; first += blocksPerKey {
		var bitmap []byte
		for word := first * blockWords; word < min(first+blocksPerKey, f.blocks)*blockWords; word++ {
			if word%blockWords == 0 {
				bitmap = append(bitmap, loadedMark)
			}
			bitmap = binary.BigEndian.AppendUint64(bitmap, whole.words[word].Load())
		}
		key, _ := f.place(first)
		if err := f.in.redis.set(item{key, bitmap, f.in.redis.backstopTTL}); err != nil {
			return fmt.Errorf("store the Bloom filter in Redis: %w", err)
		}
	}
	return nil
}
