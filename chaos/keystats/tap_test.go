package keystats

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestATapSeesLaterBatchesOnceTheyAreCounted(t *testing.T) {
	s := newService()
	s.send(hit(product(1)))
	var keys []string
	var hits []int64
	s.SetTap(func(batch *Batch) {
		for _, e := range batch.Events {
			keys = append(keys, string(e.Key))
		}
		hits = append(hits, s.Counts()[record.RedisHits])
	})
	s.send(hit(product(2)), miss(product(3)))
	s.send(hit(product(4)))
	if !slices.Equal(keys, []string{product(2), product(3), product(4)}) || !slices.Equal(hits, []int64{2, 3}) {
		t.Errorf("it saw the keys %q, with %d hits counted", keys, hits)
	}
}

func TestPatternsGroupKeysAndShowNoID(t *testing.T) {
	s := newService()
	var keys []Key
	for _, name := range []string{"product:4711", "user:4711:cart", "product:4712"} {
		s.do(miss(name), set(name, time.Hour))
		keys = append(keys, Key{Name: name})
	}
	got := s.Patterns(keys)
	if got[0] != got[2] || got[0] == got[1] || !strings.HasPrefix(got[0], "product:") ||
		strings.Contains(strings.Join(got, " "), "471") {
		t.Errorf("got %q", got)
	}
}
