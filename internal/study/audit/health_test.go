package audit

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// A symptom answers a request in place of a service that is unwell, or returns nil.
type symptom func(s *service, r request) *reply

func failsAll(*service, request) *reply { return &reply{status: http.StatusInternalServerError} }

// unwellAfterFirstCheck audits a service for same_ttl and then absent_random. Between them it has a symptom, for
// some time or until it is restarted. The second check must not begin while it does.
func unwellAfterFirstCheck(t *testing.T, s *service, lasts time.Duration, answer symptom) finding.Audit {
	t.Helper()
	var until time.Time
	s.stall = func() time.Duration { // it is asked as each experiment ends
		if until.IsZero() {
			s.locked(func() { until = time.Now().Add(lasts) })
		}
		return 0
	}
	s.intercept = func(_ context.Context, r request) *reply {
		var isUnwell bool
		s.locked(func() { isUnwell = time.Now().Before(until) && s.restarts == 0 })
		switch {
		case !isUnwell:
			return nil
		case r.check != "":
			t.Errorf("%s began on a service that was unwell", r.check)
		}
		return answer(s, r)
	}
	return s.audit(t, "same_ttl", "absent_random")
}

func TestACheckWaitsForEachSymptomToEnd(t *testing.T) {
	t.Parallel()
	isCached := func(s *service, r request) bool { return s.execute([]string{"GET", "item:" + r.key}) != "$-1\r\n" }
	onMiss := func(answer symptom) symptom {
		return func(s *service, r request) *reply {
			if isCached(s, r) {
				return nil
			}
			return answer(s, r)
		}
	}
	skipsRedis := func(*service, request) *reply { return &reply{status: http.StatusOK} }
	for name, answer := range map[string]symptom{
		"errors": failsAll,
		"slow reads": func(*service, request) *reply {
			time.Sleep(60 * time.Millisecond)
			return nil
		},
		"cached reads skip Redis": func(s *service, r request) *reply {
			if !isCached(s, r) {
				return nil
			}
			return skipsRedis(s, r)
		},
		"cached reads are rebuilt": func(s *service, r request) *reply {
			_, _ = s.selectRow(r.key)
			return nil
		},
		"misses fail": onMiss(failsAll),
		"misses skip Redis": onMiss(func(s *service, r request) *reply {
			value, _ := s.selectRow(r.key)
			return new(replyWith(value))
		}),
		"misses skip the database": onMiss(func(s *service, r request) *reply {
			_, _ = s.call("GET", "item:"+r.key)
			return &reply{status: http.StatusOK}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found := unwellAfterFirstCheck(t, soundService(), 3*time.Second, answer)
			expectCheck(t, found, "absent_random", finding.Pass, "")
		})
	}
}

func TestAnUnwellServiceIsWaitedForThenRestartedOrGivenUp(t *testing.T) {
	t.Parallel()
	restarts := func() error { return nil }
	for _, c := range []struct {
		name      string
		lasts     time.Duration
		onRestart func() error
		restarts  int
		want      finding.Status
	}{
		{"it recovers within 12 s", 11 * time.Second, restarts, 0, finding.Pass},
		{"it is restarted after 12 s", 14 * time.Second, restarts, 1, finding.Pass},
		{"the restart fails", 14 * time.Second, func() error { return errors.New("it exited") }, 1, finding.Unknown},
		{"it recovers within 70 s", 68 * time.Second, nil, 0, finding.Pass},
		{"it does not", 73 * time.Second, nil, 0, finding.Unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := soundService()
			s.onRestart = c.onRestart
			found := unwellAfterFirstCheck(t, s, c.lasts, failsAll)
			expectCheck(t, found, "absent_random", c.want, "")
			isNoted := slices.ContainsFunc(found.Notes, func(note string) bool { return strings.Contains(note, "restarted") })
			if s.restarts != c.restarts || isNoted != (c.restarts > 0) {
				t.Errorf("%d restarts, and the notes %q", s.restarts, found.Notes)
			}
			if (found.Stopped != "") != (c.want == finding.Unknown) {
				t.Errorf("it stopped with %q", found.Stopped)
			}
		})
	}
}
