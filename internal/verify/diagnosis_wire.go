package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/record"
)

// The suite diagnosis-wire drills services that are seen only through the proxies; they are in
// diagnosis_wire_drills.go. A check is named SERVICE_DRILL_ROUND, and each round has its own seed.

const (
	healthyDrill = "healthy"
	// causeRounds and healthyRounds make two runs of each cause on a service, and over 20 healthy ones in all.
	causeRounds, healthyRounds = 2, 7
	// leastRight is the share of the causes that must be named. No healthy run may have one.
	leastRight = 0.9
	// portsPerJob is how many ports a set-up script takes from its BASE_PORT.
	portsPerJob = 10
)

// wireChecks are in order of round, so that an interrupted suite has tried a little of everything.
func wireChecks() (checks []check) {
	ports := &portRanges{}
	for round := range healthyRounds {
		for _, service := range wireServices() {
			for _, d := range service.drills {
				if round >= service.roundsOf(d) {
					continue
				}
				name := fmt.Sprintf("%s_%s_%d", service.name, d.name, round+1)
				checks = append(checks, check{name, func(h *harness) ([]row, error) {
					slot, release := ports.take()
					defer release()
					return service.check(h, d, h.seed+round, h.port+slot*portsPerJob)
				}})
			}
		}
	}
	return checks
}

func (s wireService) roundsOf(d wireDrill) int {
	switch {
	case s.hasCounters || d.once:
		return 1
	case d.name == healthyDrill:
		return healthyRounds
	}
	return causeRounds
}

// check judges the diagnosis from the wire. A service with counters of its own is run again with those, and
// both must name the same causes.
func (s wireService) check(h *harness, d wireDrill, seed, port int) ([]row, error) {
	flags := s.flags(d, seed)
	onWire, err := diagnoseKept(h, "wire", seed, func(dir string) error {
		cmd := h.command(anyCore, s.script, append(flags, "--out", dir)...)
		binary, err := filepath.Abs(h.binary)
		if err != nil {
			return err
		}
		cmd.Env = append(os.Environ(), "CACHEDRILL="+binary, fmt.Sprint("BASE_PORT=", port))
		_, err = output(cmd)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = d.mistakes(onWire)
	rows := []row{{"from the wire", cmp.Or(string(d.want), "nothing"), describe(onWire...), err == nil}}
	if !s.hasCounters {
		return rows, err
	}

	counted, runErr := diagnoseKept(h, "counters", seed, func(dir string) error {
		_, err := h.record(anyCore, dir, slices.Concat([]string{"run", h.scenario(referenceScenario)}, flags)...)
		return err
	})
	same := runErr == nil && slices.Equal(causesOf(onWire), causesOf(counted))
	return append(rows, row{"from its counters", "the same", describe(counted...), same}), errors.Join(err, runErr)
}

// diagnoseKept makes a run unless its result was kept, and diagnoses it. The run's own verdict does not matter.
func diagnoseKept(h *harness, source string, seed int, run func(dir string) error) ([]diagnose.Episode, error) {
	dir, err := filepath.Abs(filepath.Join(cmp.Or(h.out, h.dir), fmt.Sprintf("%s_%s_seed%d", h.name, source, seed)))
	if err != nil {
		return nil, err
	}
	var runErr error
	if _, err := os.Stat(dir); err != nil {
		runErr = run(dir)
	}
	rec, err := record.Read(dir)
	if err == nil {
		err = requireFinished(rec)
	}
	if err != nil {
		return nil, errors.Join(err, runErr)
	}
	calm := record.NewWindow(rec.Runs[0].Between(0, faultAt-time.Second))
	if 10*calm.Count(record.TimedOut) > calm.Count(record.Offered) {
		return nil, errors.New("requests timed out before the fault, so this was not the drill; is the machine busy?")
	}
	return diagnose.OfRun(&rec.Runs[0]).Episodes, nil
}

// mistakes wants the drill's cause from about the time of its fault, and no other but its consequences.
// Other harm names no cause, so it is no mistake.
func (d wireDrill) mistakes(episodes []diagnose.Episode) error {
	var errs []error
	named := d.want == ""
	for _, e := range episodes {
		afterFault := e.From >= faultAt-time.Second
		switch {
		case e.Kind == d.want && afterFault:
			named = named || e.From <= faultAt+2*time.Second
		case e.Kind == diagnose.Other, slices.Contains(d.consequences, e.Kind) && afterFault:
		default:
			errs = append(errs, fmt.Errorf("unexpected %s: %s", describe(e), strings.Join(e.Evidence, " ")))
		}
	}
	if !named {
		errs = append(errs, fmt.Errorf("no %s at %v", d.want, faultAt))
	}
	return errors.Join(errs...)
}

// causesOf lists the kinds of some episodes, other harm aside, each once.
func causesOf(episodes []diagnose.Episode) []diagnose.Kind {
	return slices.DeleteFunc(diagnose.Kinds(), func(k diagnose.Kind) bool {
		return k == diagnose.Other || !slices.ContainsFunc(episodes, func(e diagnose.Episode) bool { return e.Kind == k })
	})
}

// scoreWire prints the score of each sort of check, and counts the targets that were missed.
func scoreWire(out io.Writer, outcomes []outcome) (missed int) {
	type tally struct{ right, all int }
	var causes, withstood, healthy, reference, told tally
	for _, o := range outcomes {
		add := func(t *tally, right bool) {
			t.all++
			if right {
				t.right++
			}
		}
		switch {
		case strings.HasPrefix(o.check, referenceName):
			add(&reference, o.passed())
		case strings.Contains(o.check, healthyDrill):
			add(&healthy, o.passed())
		case len(o.rows) > 0 && o.rows[0].expected == "nothing":
			add(&withstood, o.passed())
		default:
			add(&causes, o.passed())
		}
		add(&told, len(o.rows) > 0 && !strings.Contains(o.rows[0].measured, string(diagnose.Undetermined)))
	}
	for _, target := range []struct {
		what string
		tally
		least float64
	}{
		{"Causes named rightly", causes, leastRight},
		{"Drills withstood, with no cause named", withstood, 1},
		{"Healthy runs with no cause named", healthy, 1},
		{"The reference service, the same from the wire as from its counters", reference, 1},
		{`Runs diagnosed, with no "cannot tell"`, told, 1},
	} {
		verdict := "ok"
		if float64(target.right) < target.least*float64(target.all) {
			verdict = "MISS"
			missed++
		}
		if target.all > 0 {
			fmt.Fprintf(out, "%s: %d of %d, against %.0f%%: %s\n",
				target.what, target.right, target.all, 100*target.least, verdict)
		}
	}
	return missed
}

// portRanges gives each job that is running a number of its own, the lowest that is free.
type portRanges struct {
	mu    sync.Mutex
	taken []int
}

func (p *portRanges) take() (slot int, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for slices.Contains(p.taken, slot) {
		slot++
	}
	p.taken = append(p.taken, slot)
	return slot, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.taken = slices.DeleteFunc(p.taken, func(other int) bool { return other == slot })
	}
}
