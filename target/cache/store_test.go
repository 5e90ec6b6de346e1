package cache

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestBigValues(t *testing.T) {
	for mode, largest := range map[string]int{"compress": 50_000, "split": 10_000 + headerSize} {
		r := newFixture(t, `{data: {products: 2, value_size: 100KB}, mitigations: {big_values: {mode: `+mode+`}}}`)
		r.want(0, 1, 1)
		r.mustWrite(0, 1)
		r.want(0, 1, 2)
		r.want(0, 1, 2)
		r.wantCounts(counts{record.RedisHits: 2, record.RedisMisses: 1})
		for _, key := range r.redis.Keys() {
			if value, _ := r.redis.Get(key); len(value) > largest {
				t.Errorf("%s: %s holds %d bytes", mode, key, len(value))
			}
		}
	}
}

func TestSplitValueWithAPartLostOrOfAnotherVersion(t *testing.T) {
	r := newFixture(t, `mitigations: {big_values: {mode: split, above: 100B}}`)
	c := r.store()
	r.redis.Del(c.partKey(1, 3))
	r.want(0, 1, 1)
	parts, _ := c.values(2, c.newEntry(r.catalog.Product(2, 9), time.Now(), 0))
	must(t, c.redis.set(parts[1]))
	r.want(0, 2, 1)
	r.wantCounts(counts{record.RedisMisses: 2})
}

func TestForeignValueIsAMiss(t *testing.T) {
	values := []string{"", "short", strings.Repeat("x", 100), strings.Repeat("c", 100), strings.Repeat("s", 100)}
	for _, mitigations := range []string{`{}`, `{big_values: true}`} {
		r := newFixture(t, `mitigations: `+mitigations)
		for _, value := range values {
			must(t, r.redis.Set(r.productKey(1), value))
			r.want(0, 1, 1)
		}
		r.wantCounts(counts{record.RedisMisses: 5})
	}
}

func TestKeysStayUnderThePrefix(t *testing.T) {
	c := configOf(t, `mitigations: {bloom: {shared: true}, hot_key_split: true, mutex: true,
		invalidation: {strategy: lease}, big_values: {above: 100B, mode: split}}`)
	c.KeyPrefix = "shop"
	r := startFixture(t, c)
	r.mustWrite(0, 1)
	r.want(0, 1, 2)
	for _, key := range r.redis.Keys() {
		if !strings.HasPrefix(key, "shop:") {
			t.Errorf("key %q is outside the prefix", key)
		}
	}
}
