package report

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestAnUneventfulRunPrintsOneTable(t *testing.T) {
	rec := ownService(2*time.Second, time.Second)
	const want = `shop · over HTTP · seed 1

phase      offered/s  available   p50   p99   max
whole run        100       100%  2 ms  2 ms  2 ms

NOT JUDGED: no expectations were set; availability was 100%
`
	if got := tableOf(rec, false); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	outputs := readable(t, rec)
	delete(outputs, "terminal")
	wantInEach(t, outputs, "200 (200)", "nothing found in what was measured", "Not measured", "no data")
}

func TestTheTerminalShowsWhateverIsNotA200(t *testing.T) {
	for want, change := range map[string]func(*record.Stream){
		"302 (1)": func(s *record.Stream) { s.Statuses = map[string]int64{"200": 99, "302": 1} },
		"resent":  func(s *record.Stream) { s.Counts[record.Resent] = 1 },
		"degraded": func(s *record.Stream) {
			s.Counts[record.OK], s.Counts[record.Degraded] = 99, 1
		},
	} {
		rec := ownService(2*time.Second, time.Second)
		change(&rec.Runs[0].Intervals[0].Streams[0])
		if got := tableOf(rec, false); !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
