package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/record"
)

var errSinkFull = errors.New("the sink is full")

// A failingSink lists its events, and fails at the first interval after a fault has started.
type failingSink struct {
	mu     sync.Mutex
	events []string
}

func (s *failingSink) add(event string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if event != "interval" {
		s.events = append(s.events, event)
	} else if slices.Contains(s.events, "fault start") {
		return errSinkFull
	}
	return nil
}

func (s *failingSink) Start(record.Start) error       { return s.add("start") }
func (s *failingSink) Interval(record.Interval) error { return s.add("interval") }
func (s *failingSink) FaultStart(record.Fault) error  { return s.add("fault start") }
func (s *failingSink) Fault(record.Fault) error       { return s.add("fault") }
func (s *failingSink) End(record.End) error           { return s.add("end") }

func TestASinkThatFailsStopsTheRunsAndLiftsTheFaults(t *testing.T) {
	d, sink := newDrill(t), &failingSink{}
	d.Repeat, d.Progress = 2, func(record.Header) runner.Sink { return sink }
	_, target := d.serve(answerAll)
	const fault = "faults: [{at: 0s, kind: exec, run: ['true'], undo: [touch, mended]}]"
	if err := d.try(t.Context(), target+fault, "duration=1h"); !errors.Is(err, errSinkFull) {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(d.dir, "mended")); err != nil {
		t.Error(err)
	}
	if got := strings.Join(sink.events, ", "); got != "start, fault start, fault, end" {
		t.Errorf("the sink was told of: %s", got)
	}
}
