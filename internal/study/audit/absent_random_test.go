package audit

import (
	"context"
	"net/http"
	"testing"
)

func TestALimitOnAnIDsLengthIsNoFilter(t *testing.T) {
	t.Parallel()
	upToSixDigits := func(s *service) {
		s.passesFilter = always
		s.intercept = func(_ context.Context, r request) *reply {
			if len(r.key) > 6 {
				return &reply{status: http.StatusNotFound}
			}
			return nil
		}
	}
	testCheck(t, "absent_random", []checkCase{{"six digits", upToSixDigits, wantFail, "near them. 60 of 60"}})
}
