package keystats

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAnExpiryIsFeltOnlyByAMissOfItsKeys(t *testing.T) {
	hot, absent := product(1), product(2)
	for name, test := range map[string]struct {
		after []Event
		felt  bool
	}{
		"its key misses":               {[]Event{miss(hot)}, true},
		"another key misses":           {[]Event{miss(product(3)), hit(hot)}, false},
		"a key that never was misses":  {[]Event{miss(absent)}, false},
		"its key is rewritten in time": {[]Event{set(hot, ms), miss(hot)}, false},
	} {
		s := newService()
		s.do(hit(hot), miss(absent))
		e, err := s.BeginExpiry(2)
		if err != nil {
			t.Fatal(err)
		}
		e.Done()
		s.sleep(time.Second)
		s.do(test.after...)
		if e.Felt() != test.felt {
			t.Errorf("%s: felt is %t", name, e.Felt())
		}
	}
}

func TestAKeyThatHasGoneQuietIsNotTheHottest(t *testing.T) {
	s := newService()
	s.do(slices.Repeat([]Event{hit(product(1))}, 500)...)
	s.do(slices.Repeat([]Event{hit(product(2))}, 100)...)
	if got := s.hottestKeys(1); !slices.Equal(got, []Key{{0, product(2)}}) {
		t.Errorf("got %v", got)
	}
}

func TestColderKeysDoNotStandInForLongOnes(t *testing.T) {
	s, long := newService(), strings.Repeat("x", MaxKey+16)
	s.do(hit(long), hit(long), hit(product(1)))
	if _, err := s.BeginExpiry(2); err == nil || !strings.Contains(err.Error(), "256 bytes") {
		t.Errorf("got %v", err)
	}
}

func TestALockThatIsLeftToRunOutIsNotExpired(t *testing.T) {
	s := newService()
	s.do(add("leader:1", 16), hit("leader:1"), hit("leader:1"), hit(product(1)))
	if got := s.hottestKeys(5); !slices.Equal(got, []Key{{0, product(1)}}) {
		t.Errorf("got %v", got)
	}
}
