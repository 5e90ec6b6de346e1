package target

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestCatalogMatchesOnlyTheExactPage(t *testing.T) {
	c := NewCatalog(Data{Products: 10, ValueSize: 512})
	p := c.Product(7, 3)
	if parsed, ok := ParseProduct(p.Body); !ok || !reflect.DeepEqual(parsed, p) || !c.Matches(p) || len(p.Body) != 512 || !json.Valid(p.Body) {
		t.Fatalf("%s was read as %+v", p.Body, parsed)
	}
	for at := range p.Body {
		changed := bytes.Clone(p.Body)
		changed[at]++
		if c.Matches(Product{ID: 7, Version: 3, Body: changed}) {
			t.Errorf("a change at byte %d went unnoticed", at)
		}
		if _, ok := ParseProduct(p.Body[:at]); ok {
			t.Errorf("a page cut at byte %d was read", at)
		}
	}
	if c.Matches(Product{ID: 8, Version: 3, Body: p.Body}) || c.Matches(Product{ID: 7, Version: 2, Body: p.Body}) {
		t.Error("a page matches another product or version")
	}
	if stand, ok := ParseProduct(placeholder(-7).Body); !ok || !stand.Placeholder || stand.ID != -7 || c.Matches(stand) {
		t.Errorf("a placeholder was read as %+v", stand)
	}
	if bytes.Contains(c.text, []byte("placeholder")) {
		t.Error("a real page could be taken for a placeholder")
	}
	if n := testing.AllocsPerRun(10, func() { p, _ = ParseProduct(p.Body); c.Matches(p) }); n > 0 {
		t.Errorf("checking an answer allocates %v times", n)
	}
}

func TestConfigSurvivesJSON(t *testing.T) {
	for _, preload := range []string{"all", "none", "25k"} {
		var got Config
		c := configOf(t, `{cache: {preload: `+preload+`, batch: {top: 5, expires: 3s}}, mitigations: {`+strings.Join(MitigationNames(), ": true, ")+`: true}}`)
		text, err := json.Marshal(c)
		must(t, err)
		must(t, json.Unmarshal(text, &got))
		if !reflect.DeepEqual(got, c) || len(got.Mitigations.Names()) != len(MitigationNames()) {
			t.Errorf("%s came back as %+v", text, got)
		}
	}
}

func TestBatchSpreadsByTheVariantsJitter(t *testing.T) {
	for mitigations, want := range map[string][2]int{`{}`: {2000, 2000}, `{ttl_jitter: {spread: 20%}}`: {160, 240}} {
		r := newRig(t, `{data: {products: 2000}, cache: {preload: none, batch: {top: 2000, expires: 60s}}, mitigations: `+mitigations+`}`)
		t0 := time.Now()
		// 72 s are a tenth of the 720 s over which 20% of an hour spreads.
		within, err := LoadBatch(t.Context(), r.config.Backends, r.config.Settings, 1, t0, 132*time.Second)
		must(t, err)
		if within < want[0] || within > want[1] {
			t.Errorf("%s: %d keys fall due, want %d to %d", mitigations, within, want[0], want[1])
		}
		for id := range r.top(2000) {
			if ttl := r.redis.TTL(r.key("product", id)); ttl < 59*time.Second-time.Since(t0) || ttl > 780*time.Second {
				t.Fatalf("%s: product %d has a TTL of %v", mitigations, id, ttl)
			}
		}
	}
}

func TestBigValues(t *testing.T) {
	for mode, largest := range map[string]int{"compress": 50_000, "split": 10_000 + headerSize} {
		r := newRig(t, `{data: {products: 2, value_size: 100KB}, mitigations: {big_values: {mode: `+mode+`}}}`)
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
	r := newRig(t, `mitigations: {big_values: {mode: split, above: 100B}}`)
	c := r.cache()
	r.redis.Del(c.partKey(1, 3))
	r.want(0, 1, 1)
	parts, _ := c.items(2, c.entryOf(r.catalog.Product(2, 9), time.Now(), 0))
	must(t, c.redis.set(parts[1]))
	r.want(0, 2, 1)
	r.wantCounts(counts{record.RedisMisses: 2})
}

func TestForeignValueIsAMiss(t *testing.T) {
	r := newRig(t, `{}`)
	for _, value := range []string{"", "short", strings.Repeat("x", 100), strings.Repeat("c", 100), strings.Repeat("s", 100)} {
		must(t, r.redis.Set(r.key("product", 1), value))
		r.want(0, 1, 1)
	}
	r.wantCounts(counts{record.RedisMisses: 5})
}

func TestKeysStayUnderThePrefix(t *testing.T) {
	c := configOf(t, `mitigations: {bloom: {shared: true}, hot_key_split: true, mutex: true, invalidation: {strategy: lease}, big_values: {above: 100B, mode: split}}`)
	c.Backends.KeyPrefix = "shop"
	r := startRig(t, c)
	r.mustWrite(0, 1)
	r.want(0, 1, 2)
	for _, key := range r.redis.Keys() {
		if !strings.HasPrefix(key, "shop:") {
			t.Errorf("key %q is outside the prefix", key)
		}
	}
}
