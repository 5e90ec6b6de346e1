package audit

import (
	"context"
	"net/http"
	"sync"
	"testing"
)

// withReviews gives each item a second cached value, which is rebuilt after the first.
func withReviews(isProtected bool) func(*service) {
	return func(s *service) {
		s.intercept = func(ctx context.Context, r request) *reply {
			item, name := s.read(ctx, r.key), "reviews:"+r.key
			if cached, _ := s.call("GET", name); cached != "" || item.status != http.StatusOK {
				return &item
			}
			rebuild := func() reply {
				_ = s.query("SELECT text FROM reviews WHERE item = ?", r.key, func() {})
				s.fill(name, "reviews")
				return item
			}
			if isProtected {
				return new(s.once(name, rebuild))
			}
			return new(rebuild())
		}
	}
}

func TestStampedeOfARebuildWithSeveralSteps(t *testing.T) {
	t.Parallel()
	inParallel := func(s *service) {
		s.workers = 6
		s.intercept = func(_ context.Context, r request) *reply {
			if cached, _ := s.call("GET", "item:"+r.key); cached != "" {
				return new(replyWith(cached))
			}
			var queries sync.WaitGroup
			queries.Go(func() { _ = s.query("SELECT count FROM stock WHERE item = ?", r.key, func() {}) })
			value, _ := s.selectRow(r.key)
			queries.Wait()
			s.fill("item:"+r.key, value)
			return new(replyWith(value))
		}
	}
	testCheck(t, "stampede", []checkCase{
		{"both values are protected", withReviews(true), wantPass, "rebuilt once"},
		{"only the first is", withReviews(false), wantFail, "40 identical"},
		{"only the first is, by its fills", func(s *service) {
			withReviews(false)(s)
			withoutDatabaseProxy(s)
		}, wantFail, "40 times"},
		{"few workers, each with queries in parallel", inParallel, wantFail, "6 identical"},
	})
}
