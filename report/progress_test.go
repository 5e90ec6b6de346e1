package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestProgressGoesOnWhileRequestsAreInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		closesAfter time.Duration // how long after its end an interval closes
		provisional int
	}{
		"quick answers": {250 * time.Millisecond, 0},
		"long timeout":  {30 * time.Second, 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			rec := ownService(10*time.Second, time.Second)
			run := rec.Runs[0]
			for _, in := range run.Intervals {
				in.Streams[0].Counts[record.Offered], in.Streams[0].Counts[record.Unfinished] = 102, 2
			}
			var out strings.Builder
			p := NewProgress(&out, rec.Header, false)
			must(t, p.Start(run.Start))
			closed := 0
			for now := time.Duration(0); now < 10500*time.Millisecond; now += 250 * time.Millisecond {
				past := int(now / time.Second)
				for ; closed < past && run.Intervals[closed].Until()+c.closesAfter <= now; closed++ {
					must(t, p.Interval(run.Intervals[closed]))
				}
				p.Provisional(run.Intervals[closed:past])
				time.Sleep(250 * time.Millisecond)
			}
			lines := out.String()
			if strings.Count(lines, "/10s") != 10 || strings.Count(lines, "in flight") != c.provisional {
				t.Errorf("%s: want 10 lines, %d of them provisional:\n%s", name, c.provisional, lines)
			}
			if c.provisional > 0 && !strings.HasSuffix(lines, "so far; 20 in flight\n") {
				t.Errorf("%s: want all the requests in flight counted:\n%s", name, lines)
			}
		})
	}
}

func TestProgressAnnouncesAFaultAsItStarts(t *testing.T) {
	var out strings.Builder
	p := NewProgress(&out, record.Header{}, false)
	expire := record.Fault{Kind: "expire", Label: "Key expired", At: time.Second, Until: time.Second}
	must(t, p.FaultStart(expire))
	must(t, p.Fault(expire))
	down := record.Fault{Kind: "redis_down", Label: "Redis cut off", At: 2 * time.Second}
	must(t, p.FaultStart(down))
	down.Until = 5 * time.Second
	must(t, p.Fault(down))
	want := "  fault at 1 s: Key expired\n  fault at 2 s: Redis cut off\n  fault over at 5 s: Redis cut off\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestProgressCorrectsAFaultsLabel(t *testing.T) {
	var out strings.Builder
	p := NewProgress(&out, record.Header{}, false)
	expire := record.Fault{Kind: "expire", Label: "Up to 500 keys expired", At: time.Second, Until: time.Second}
	must(t, p.FaultStart(expire))
	expire.Label = "30 keys expired"
	must(t, p.Fault(expire))
	if !strings.HasSuffix(out.String(), "fault over at 1 s: 30 keys expired\n") {
		t.Errorf("got\n%s", out.String())
	}
}
