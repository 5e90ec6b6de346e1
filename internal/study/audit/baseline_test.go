package audit

import (
	"context"
	"net/http"
	"testing"
	"time"
)

func TestAbsenceWithoutA404IsLearnt(t *testing.T) {
	t.Parallel()
	answersAbsent := func(absent reply) func(*service) {
		return func(s *service) {
			s.items, s.cachesAbsent = 300, false
			s.intercept = func(ctx context.Context, r request) *reply {
				if got := s.read(ctx, r.key); got.status != http.StatusNotFound {
					return &got
				}
				return &absent
			}
		}
	}
	page, redirect := reply{status: http.StatusOK, body: "no such item"}, reply{status: http.StatusFound}
	testCheck(t, "absent_repeated", []checkCase{
		{"a page", answersAbsent(page), wantFail, "24 of"},
		{"a redirect", answersAbsent(redirect), wantFail, "24 of"},
	})
	testCheck(t, "cancelled_fill", []checkCase{{"IDs past the end are not used", answersAbsent(page), wantPass, ""}})
}

func TestAFillAfterTheAnswerIsAwaited(t *testing.T) {
	t.Parallel()
	fillsLater := func(s *service) {
		s.intercept = func(_ context.Context, r request) *reply {
			value, _ := s.call("GET", "item:"+r.key)
			if value == "" {
				value, _ = s.selectRow(r.key)
				s.running.Go(func() {
					time.Sleep(300 * time.Millisecond)
					s.fill("item:"+r.key, value)
				})
			}
			return new(replyWith(value))
		}
	}
	testCheck(t, "cancelled_fill", []checkCase{{"300 ms later", fillsLater, wantPass, ""}})
}

func TestEveryReadMayUseTheRebuildsStatement(t *testing.T) {
	t.Parallel()
	loadsItsUser := func(s *service) {
		s.detachesFill = false
		s.intercept = func(context.Context, request) *reply {
			_ = s.query(selectItem, "the user", func() {})
			return nil
		}
	}
	testCheck(t, "cancelled_fill", []checkCase{{"for the user", loadsItsUser, wantFail, "hung up"}})
}
