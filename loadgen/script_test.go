package loadgen

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// scriptedService is a driver that answers each request after as many milliseconds as its key says.
// It may be used for many runs at once.
type scriptedService struct{}

func (scriptedService) Drive(ctx context.Context, pacer *Pacer) error {
	var driver *DirectDriver
	driver = Direct(linkFunc(func(r Request) {
		result := Result{Outcome: OK, Status: 200}
		if r.Write {
			result = Result{Outcome: Failed, Status: 500}
		}
		if pacer.Streams()[r.Stream].HashBodies {
			result.BodyHash = uint32(100 + r.Stream)
		}
		if after, err := strconv.Atoi(r.Key); err == nil {
			time.AfterFunc(time.Duration(after)*time.Millisecond, func() { driver.Done(r, result) })
		}
	}))
	return driver.Drive(ctx, pacer)
}

// scriptGenerator has a schedule and retries of its own, which a script must not use.
func scriptGenerator(t *testing.T) *Generator {
	plan := evenPlan(1000, time.Minute)
	plan.Streams = append(plan.Streams, Stream{Name: "other", Rate: Steady(1000), Arrivals: "uniform"})
	plan.Retries = &Retries{Attempts: 3}
	return mustNew(t, plan)
}

func TestPlaySaysWhatBecameOfEachStep(t *testing.T) {
	const timeout = 300 * time.Millisecond
	served := Result{Outcome: OK, Status: 200, BodyHash: 100}
	timedOut := Result{Outcome: Failed}
	want := []Exchange{
		{Step: Step{Key: "250"}, Result: served, Latency: 250 * time.Millisecond},
		{Step: Step{Key: "unanswered"}, Result: timedOut, TimedOut: true, Latency: timeout},
		{Step: Step{At: time.Second, Key: "310"}, Result: timedOut, TimedOut: true, Latency: timeout},
		{
			Step:   Step{At: time.Second, Key: "5", Stream: 1, Write: true},
			Result: Result{Outcome: Failed, Status: 500, BodyHash: 101}, Latency: 5 * time.Millisecond,
		},
		{Step: Step{At: 2 * time.Second, Key: "200"}, Result: served, Latency: 200 * time.Millisecond},
	}
	var steps []Step
	for _, e := range want {
		steps = append(steps, e.Step)
	}
	synctest.Test(t, func(t *testing.T) {
		got, err := scriptGenerator(t).Play(t.Context(), time.Now().Add(time.Second), scriptedService{}, steps, timeout)
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %+v and %v", got, err)
		}
		for i, e := range got {
			e.Latency = e.Latency.Round(5 * time.Millisecond)
			if e != want[i] {
				t.Errorf("step %d:\n got %+v\nwant %+v", i, e, want[i])
			}
		}
	})
}

func TestScriptsThatPlayAtOnceKeepTheirOwnResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := scriptGenerator(t)
		var playing sync.WaitGroup
		for _, millis := range []int{100, 20, 60} {
			playing.Go(func() {
				steps := slices.Repeat([]Step{{Key: strconv.Itoa(millis)}}, 3)
				got, err := g.Play(t.Context(), time.Now(), scriptedService{}, steps, time.Second)
				if err != nil || len(got) != len(steps) {
					t.Errorf("got %+v and %v", got, err)
				}
				for _, e := range got {
					expectNear(t, "a latency", e.Latency, time.Duration(millis)*time.Millisecond, 2*time.Millisecond)
				}
			})
		}
		playing.Wait()
	})
}

func TestAScriptThatIsCutShortLeavesItsLaterStepsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		steps := []Step{{Key: "1"}, {At: time.Minute, Key: "1"}}
		got, _ := scriptGenerator(t).Play(ctx, time.Now(), scriptedService{}, steps, time.Second)
		if len(got) != 2 || got[0].Outcome != OK || got[1].Outcome != Unsent || got[1].TimedOut {
			t.Errorf("got %+v", got)
		}
	})
}

type brokenDriver struct{ err error }

func (d brokenDriver) Drive(context.Context, *Pacer) error { return d.err }

func TestPlayReturnsItsDriversError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, driver := scriptGenerator(t), brokenDriver{errors.New("no sockets are left")}
		got, err := g.Play(t.Context(), time.Now(), driver, []Step{{Key: "1"}}, time.Second)
		if !errors.Is(err, driver.err) || len(got) != 1 || got[0].Outcome == OK {
			t.Errorf("got %+v and %v", got, err)
		}
		if got, err := g.Play(t.Context(), time.Now(), driver, nil, time.Second); len(got) > 0 || err != nil {
			t.Errorf("an empty script gave %+v and %v", got, err)
		}
	})
}
