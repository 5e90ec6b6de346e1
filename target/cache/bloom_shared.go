package cache

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// A sharedFilter is a Bloom filter in plain Redis strings, for bloom's setting "shared".
//
// The race: Redis can lose the filter at any time, and an empty filter denies every product. So each block
// starts with a byte that only a full load sets, and one GETRANGE reads that byte and the block together.
// A filter that was flushed or evicted is then never mistaken for one that has seen nothing.
type sharedFilter struct {
	bloomLayout
	in        *instance
	keyPrefix string // it names the layout, so that filters of different sizes never mix
	reloading atomic.Bool
}

const (
	sharedBlockBits    = 4096                  // smaller blocks fill unevenly and let more through
	sharedBlockBytes   = 1 + sharedBlockBits/8 // with loadedMark
	sharedBlocksPerKey = 128                   // 64 KiB: no big value, and a Cluster shares the work
	loadedMark         = 0xff
)

func (b Bloom) prepareShared(in *instance) installer {
	f := &sharedFilter{bloomLayout: b.layout(in.group.config.Data, sharedBlockBits), in: in}
	f.keyPrefix = fmt.Sprintf("%sbloom:%dx%d:", in.group.config.prefix(), f.blocks, f.hashes)
	if in.index == 0 {
		in.onStart = append(in.onStart, f.load)
	}
	return func(p *path) {
		p.onInsert = append(p.onInsert, func(id catalog.ID) { f.add(&p.store.redis, id) })
		addBloomLayer(p, func(ctx context.Context, id catalog.ID) membership {
			if p.local.has(id) {
				return cannotTell // asking would cost the round trip that the local cache saves
			}
			BeforeWait(ctx)
			return f.test(&p.store.redis, id)
		})
	}
}

// locate returns the key of a block and its first byte there.
func (f *sharedFilter) locate(block uint64) (key string, offset uint64) {
	return f.keyPrefix + strconv.FormatUint(block/sharedBlocksPerKey, 10), block % sharedBlocksPerKey * sharedBlockBytes
}

func (f *sharedFilter) test(client *redisClient, id catalog.ID) membership {
	block, hash := f.block(id)
	key, offset := f.locate(block)
	cmd := redis.NewStringCmd(context.Background(), "getrange", key, offset, offset+sharedBlockBytes-1)
	if err := client.do(key, cmd); err != nil {
		return cannotTell
	}
	bitmap := cmd.Val()
	if len(bitmap) != sharedBlockBytes || bitmap[0] != loadedMark {
		f.reload()
		return cannotTell
	}
	for n := range f.hashes {
		bit := f.bit(hash, n)
		isSet := bitmap[1+bit/8]&(0x80>>(bit%8)) != 0
		if !isSet {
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

func (f *sharedFilter) add(client *redisClient, id catalog.ID) {
	block, hash := f.block(id)
	key, offset := f.locate(block)
	bits := make([]string, f.hashes)
	for n := range f.hashes {
		bits[n] = strconv.FormatUint((offset+1)*8+f.bit(hash, n), 10)
	}
	_, _ = client.eval(setBitsScript, []string{key}, bits...) // the instances' insertSets make up for bits that are lost
}

// reload loads the filter again in the background, at most once a second.
func (f *sharedFilter) reload() {
	if !f.reloading.CompareAndSwap(false, true) {
		return
	}
	f.in.runInBackground(func(ctx context.Context) {
		defer f.reloading.Store(false)
		_ = f.load(ctx) // the next lookup that finds it missing tries again
		_ = sleep(ctx, time.Second)
	})
}

// load builds the filter in memory, and writes each of its keys whole.
func (f *sharedFilter) load(ctx context.Context) error {
	filter := newBloomFilter(f.bloomLayout)
	if err := filter.load(ctx, f.in.group.db, 1); err != nil {
		return err
	}
	const blockWords = sharedBlockBits / 64
	for first := uint64(0); first < f.blocks; first += sharedBlocksPerKey {
		var bitmap []byte
		for block := first; block < min(first+sharedBlocksPerKey, f.blocks); block++ {
			bitmap = append(bitmap, loadedMark)
			for word := range uint64(blockWords) {
				bitmap = binary.BigEndian.AppendUint64(bitmap, filter.words[block*blockWords+word].Load())
			}
		}
		key, _ := f.locate(first)
		if err := f.in.redis.set(keyValue{key, bitmap, f.in.group.config.BackstopTTL}); err != nil {
			return fmt.Errorf("store the Bloom filter in Redis: %w", err)
		}
	}
	return nil
}
