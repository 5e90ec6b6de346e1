package runner_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

func TestAServiceThatDiesStopsTheRunsAndUndoes(t *testing.T) {
	d := newDrill(t)
	d.Repeat = 2
	d.run(verdict.Invalid, d.child("LEAK: yes")+execFault, "duration=1h", "traffic.shoppers.from=500ms")
	d.said("target.command ended by itself")
	if run := d.rec.Runs[0]; len(d.rec.Runs) != 1 || len(run.Problems) != 1 || run.Faults[0].InForce {
		t.Errorf("%+v\n%s", run.End, &d.log)
	}
}

func TestAnInterruptKeepsWhatIsKnownWhateverTheTimeout(t *testing.T) {
	d := newDrill(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var seen atomic.Int64
	_, target := d.serve(func(_ http.ResponseWriter, r *http.Request) {
		switch seen.Add(1) {
		case 1:
			<-r.Context().Done()
		case 150:
			interrupt()
		}
	})
	if err := d.try(ctx, target, "duration=1h", "timeout=10m"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	w := record.NewWindow(d.rec.Runs[0].Intervals)
	if w.Count(record.OK) == 0 || w.Count(record.Unfinished) == 0 || w.Count(record.Failed, record.TimedOut) > 0 {
		t.Errorf("%d ok and %d unfinished of %d", w.Count(record.OK), w.Count(record.Unfinished), w.Count(record.Offered))
	}
}

// launched is a target whose command is a script that runs TestChildService beside a
// helper, which reacts to SIGTERM as the trap says.
func (d *drill) launched(trap string) string {
	d.write("launch.sh", "sh -c 'trap \""+trap+"\" TERM; touch armed; while :; do sleep 0.05; done' &\n"+
		"until test -e armed; do sleep 0.01; done\nexec \"$@\"\n")
	return strings.Replace(d.child("SAY: a"), "command: [", "command: [sh, launch.sh, ", 1)
}

func TestAllOfAServiceGetsTimeToStop(t *testing.T) {
	d := newDrill(t)
	target := d.launched("sleep 0.3; printf flushed >>events; exit")
	if err := d.try(t.Context(), target+`  stop: [sh, -c, 'printf "stop $SAY;" >>events']`, "duration=250ms"); err != nil {
		t.Fatal(err)
	}
	if got := d.file("events"); got != "start a;stop a;flushed" || strings.Contains(d.log.String(), "warning") {
		t.Errorf("%s\n%s", got, &d.log)
	}
}

func TestAServiceThatWillNotStopIsKilled(t *testing.T) {
	d := newDrill(t)
	if err := d.try(t.Context(), d.launched("")+"  stop: ['false']\n  stop_timeout: 500ms", "duration=250ms"); err != nil {
		t.Fatal(err)
	}
	d.said("warning: target.stop:")
	d.said("did not stop within stop_timeout, 500ms, and was killed")
}

func TestOnlyARunThatTheGeneratorSpoiledIsMadeAgain(t *testing.T) {
	const expect = "expect: [{metric: availability, above: 99%}]"
	for name, c := range map[string]struct {
		status, redone int
		maxLag         string
		want           verdict.Verdict
	}{
		"the generator is late": {http.StatusOK, 4, "1us", verdict.Invalid},
		"the service fails":     {http.StatusBadGateway, 0, "1m", verdict.Fail},
		"both":                  {http.StatusBadGateway, 0, "1us", verdict.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t)
			d.Repeat = 2
			_, target := d.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(c.status) })
			d.run(c.want, target+expect, "duration=250ms", "max_lag="+c.maxLag)
			if got := strings.Count(d.file("out/"+record.File), `"redone":true`); got != c.redone || len(d.rec.Runs) != 2 {
				t.Errorf("%d runs stand, and %d were made again:\n%s", len(d.rec.Runs), got, &d.log)
			}
			if got := d.rec.Runs[1].Redos; got != c.redone/2 {
				t.Errorf("the second run was made again %d times", got)
			}
			if c.redone > 0 {
				d.said("Runs made again because the generator fell behind: 4.")
			}
		})
	}
}
