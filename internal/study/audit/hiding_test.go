package audit

import (
	"context"
	"strconv"
	"testing"
)

// preload stores a value under a prefix for every item, before the audit.
func preload(s *service, prefix string, valueAndTTL ...string) {
	s.onStart = func(context.Context) {
		for id := 1; id <= s.items; id++ {
			s.execute(append([]string{"SET", prefix + strconv.Itoa(id)}, valueAndTTL...))
		}
	}
}

func TestCountsThatReadsRewriteAreNeitherLostNorRebuilds(t *testing.T) {
	t.Parallel()
	const before, hour = 1000, "3600000"
	for _, mayExpire := range []bool{false, true} {
		s := soundService()
		s.mayExpire, s.databaseProxy = mayExpire, false
		preload(s, "views:", strconv.Itoa(before), "PX", hour)
		countView := func(_ context.Context, r request) *reply {
			value, _ := s.call("GET", "views:"+r.key)
			views, _ := strconv.Atoi(value)
			if views < before {
				t.Errorf("item %s has %d views, and had %d before the audit", r.key, views, before)
			}
			_, _ = s.call("SET", "views:"+r.key, strconv.Itoa(views+1), "PX", hour)
			return nil
		}
		s.intercept = forItemsOnly(s, countView)
		found := s.audit(t, "stampede", "cold_start")
		expectCheck(t, found, "stampede", wantPass, "rebuilt once")
		expectCheck(t, found, "cold_start", wantPass, "")
	}
}

func TestAKeyWithNoTTLIsNotLostOnYourOwnRedis(t *testing.T) {
	t.Parallel()
	s := soundService()
	preload(s, "stock:", "7")
	s.intercept = forItemsOnly(s, func(_ context.Context, r request) *reply {
		if stock, _ := s.call("GET", "stock:"+r.key); stock != "7" {
			t.Errorf("the stock of item %s is %q, want 7", r.key, stock)
		}
		return nil
	})
	found := s.audit(t, "stampede", "cold_start")
	expectCheck(t, found, "stampede", wantPass, "rebuilt once")
}

func forItemsOnly(s *service, intercept func(context.Context, request) *reply) func(context.Context, request) *reply {
	return func(ctx context.Context, r request) *reply {
		if !s.wasEverAnItem(r.key) {
			return nil
		}
		return intercept(ctx, r)
	}
}
