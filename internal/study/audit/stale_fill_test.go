package audit

import (
	"context"
	"net/http"
	"testing"
)

func TestTheRaceIsRunAtTheValueThatTheWriteChanges(t *testing.T) {
	t.Parallel()
	// The item is rebuilt between two values that no write touches.
	between := func(s *service) {
		rebuild := func(name, statement, key string) {
			if cached, _ := s.call("GET", name+key); cached == "" {
				_ = s.query(statement, key, func() {})
				s.fill(name+key, "text")
			}
		}
		s.intercept = func(ctx context.Context, r request) *reply {
			if r.method != http.MethodGet {
				return nil
			}
			rebuild("menu:", "SELECT text FROM menus WHERE item = ?", r.key)
			item := s.read(ctx, r.key)
			rebuild("reviews:", "SELECT text FROM reviews WHERE item = ?", r.key)
			return &item
		}
	}
	testCheck(t, "stale_fill", []checkCase{
		{"with a second delete", between, wantPass, ""},
		{"without", func(s *service) {
			between(s)
			s.secondDelete = 0
		}, wantFail, ""},
	})
}
