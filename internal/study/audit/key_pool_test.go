package audit

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

func poolOf(keys ...string) *keyPool { return &keyPool{all: keys, random: rand.New(rand.NewPCG(1, 2))} }

func idsUpTo(n int) (ids []string) {
	for id := range n {
		ids = append(ids, strconv.Itoa(id+1))
	}
	return ids
}

func sorted(keys []string) []string { return slices.Sorted(slices.Values(keys)) }

func TestMostOfAShortListIsLeftForExperiments(t *testing.T) {
	for listed, warm := range map[int]int{1: 1, 9: 1, 10: 2, 79: 15, 1000: 16} {
		if got := poolOf(idsUpTo(listed)...).mostPopular(); !slices.Equal(got, idsUpTo(warm)) {
			t.Errorf("of %d keys it warms %q", listed, got)
		}
	}
}

func TestEachKeyIsTakenOnceAndTheLessPopularFirst(t *testing.T) {
	ids := idsUpTo(22)
	p := poolOf(ids...)
	p.fill(ids[:2])
	first := p.take(10)
	p.markUsed("3")
	rest := p.take(100)
	if !slices.Equal(sorted(first), sorted(ids[12:])) || !slices.Equal(sorted(rest), sorted(ids[3:12])) {
		t.Errorf("it gave %q, and then %q", first, rest)
	}
	if more := p.take(1); len(more) > 0 {
		t.Errorf("an empty pool gave %q", more)
	}
}

func TestInventedKeysLookLikeTheListedOnes(t *testing.T) {
	for listed, shape := range map[string]string{
		"42":                                   `^[12]\d{9}$`,
		"/shop/v2/items/42/":                   `^/shop/v2/items/[12]\d{9}/$`,
		"/item?lang=en&id=42":                  `^/item\?lang=en&id=[12]\d{9}$`,
		"SKU-004711":                           `^SKU-\d{6}$`,
		"Main_Page":                            `^M[a-z]{3}_[A-Z][a-z]{3}$`,
		"123e4567-e89b-42d3-a456-426614174000": `^123e4567-e89b-42d3-a456-[0-9a-f]{12}$`,
	} {
		invented := poolOf(listed).inventKeys(50)
		if distinct := slices.Compact(sorted(invented)); len(distinct) != 50 || slices.Contains(invented, listed) {
			t.Errorf("from %s it invented %q", listed, invented)
		}
		for _, key := range invented {
			if !regexp.MustCompile(shape).MatchString(key) {
				t.Fatalf("from %s it invented %s", listed, key)
			}
		}
	}
}

func TestNoListedKeyIsInvented(t *testing.T) {
	listed := []string{"k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7"}
	for _, key := range poolOf(listed...).inventKeys(50) {
		if slices.Contains(listed, key) {
			t.Errorf("it invented %s", key)
		}
	}
}
