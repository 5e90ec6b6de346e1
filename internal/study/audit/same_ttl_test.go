package audit

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

func TestFixedTTLsThatAreCloseAreNoJitter(t *testing.T) {
	t.Parallel()
	inTurn := func(first, step time.Duration, steps int) func(*service) {
		return func(s *service) {
			s.ttl = func(n int) time.Duration { return first + time.Duration(n%steps)*step }
		}
	}
	testCheck(t, "same_ttl", []checkCase{
		{"5 and 6 minutes", inTurn(5*time.Minute, time.Minute, 2), wantFail, "20 of 40"},
		{"jitter in whole seconds", inTurn(10*time.Second, time.Second, 3), wantPass, ""},
		{"jitter in whole minutes", inTurn(time.Hour, time.Minute, 10), wantPass, ""},
	})
}

func TestAHashKeepsItsTTLThroughALaterWrite(t *testing.T) {
	key := keystats.Key{Name: "item:1"}
	ttls := ttlsOnTheWire([]keyEvent{
		{op: keystats.Write, key: key}, {op: keystats.SetTTL, key: key, ttl: time.Hour}, {op: keystats.Write, key: key},
	})
	if ttls[key] != time.Hour {
		t.Errorf("the TTL is %s, want 1h", ttls[key])
	}
}
