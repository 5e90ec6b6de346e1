package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// statusWidth is one short of the narrowest usual terminal: a line that wraps
	// cannot be drawn over.
	statusWidth = 79
	longRun     = 2 * time.Minute
	clearLine   = "\r\x1b[K"
	// overdue is how late a final line may be before a provisional one stands in.
	overdue = 200 * time.Millisecond
)

// Progress shows a run as it goes. On a terminal it redraws one line; elsewhere
// it prints one a second, or one in 10 s if the run is long. It is safe for
// concurrent use, and is a runner.Sink that never fails.
type Progress struct {
	mu        sync.Mutex
	w         io.Writer
	header    record.Header
	terminal  bool
	period    time.Duration      // of the run, between two lines
	pending   []record.Interval  // since the last line
	status    string             // the line on the terminal
	announced map[faultID]string // the labels of the faults that have started and not ended

	finalAt          time.Time     // when the last final line was shown, or the run started
	provisionalUntil time.Duration // the time of the run that the last provisional line reached
}

// NewProgress writes to w, which is usually standard error.
func NewProgress(w io.Writer, h record.Header, terminal bool) *Progress {
	p := &Progress{w: w, header: h, terminal: terminal, period: time.Second, announced: map[faultID]string{}}
	if terminal {
		p.period = 250 * time.Millisecond
	} else if h.Duration > longRun {
		p.period = 10 * time.Second
	}
	return p
}

// Start announces a run.
func (p *Progress) Start(s record.Start) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := format.Plain(s.Variant)
	if p.header.Repeats > 1 {
		text += fmt.Sprintf(", repeat %d (%d in all)", s.Repeat, p.header.Repeats)
	}
	if variant, _ := p.header.Variant(s.Variant); len(variant.Mitigations) > 0 {
		text += ": " + strings.Join(variant.Mitigations, ", ")
	}
	p.pending, p.status = nil, ""
	p.finalAt, p.provisionalUntil = time.Now(), 0
	p.printLine(strings.Join(format.Wrap(text, TerminalWidth-2), "\n  "))
	return nil
}

// Interval takes each interval as it closes.
func (p *Progress) Interval(in record.Interval) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = append(p.pending, in)
	if in.Until()-p.pending[0].From >= p.period {
		p.showPending()
	}
	return nil
}

// Provisional takes the intervals that are past but not closed, oldest first. One
// request can hold its interval open for a whole timeout, so while no final line
// comes, a line a second shows the requests that have ended and counts the rest.
func (p *Progress) Provisional(open []record.Interval) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(open) == 0 {
		return
	}
	period, until := max(p.period, time.Second), open[len(open)-1].Until()
	if time.Since(p.finalAt) < period+overdue || until-p.provisionalUntil < period {
		return
	}
	p.provisionalUntil = until
	run := record.Run{Intervals: open}
	waiting := record.NewWindow(open).Count(record.Unfinished)
	latest := record.NewWindow(run.Between(until-period, until))
	p.showStatus(p.streamFigures(latest) + "  so far; " + format.Count(waiting) + " in flight")
}

// FaultStart announces a fault as it begins.
func (p *Progress) FaultStart(f record.Fault) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.announced[idOf(f)] = f.Label
	p.printLine("  " + format.Plain(fmt.Sprintf("fault at %s: %s", format.Instant(f.At), faultName(f))))
	return nil
}

// Fault tells of a fault that is over. One that took no time and went well is
// not announced twice, unless it did other than was announced.
func (p *Progress) Fault(f record.Fault) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	label, announced := p.announced[idOf(f)]
	delete(p.announced, idOf(f))
	text := fmt.Sprintf("fault at %s: %s", format.Span(f.At, f.Until), faultName(f))
	switch {
	case f.Error != "":
		text += ": " + f.Error
	case announced && f.Until <= f.At && f.Label == label:
		return nil
	case announced:
		text = fmt.Sprintf("fault over at %s: %s", format.Instant(f.Until), faultName(f))
	}
	p.printLine("  " + format.Plain(text))
	return nil
}

// A faultID matches the end of a fault with its start.
type faultID struct {
	kind, name string
	planned    time.Duration
}

func idOf(f record.Fault) faultID { return faultID{f.Kind, f.Name, f.Planned} }

// End finishes the run's last line.
func (p *Progress) End(record.End) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) > 0 {
		p.showPending()
	}
	if p.status != "" {
		p.status = ""
		fmt.Fprint(p.w, clearLine)
	}
	return nil
}

// printLine prints a line that stays, above the one that is redrawn.
func (p *Progress) printLine(text string) {
	if p.terminal {
		text = clearLine + text
	}
	fmt.Fprint(p.w, text, "\n", p.status)
}

// showPending shows the intervals that have closed since the last line.
func (p *Progress) showPending() {
	w, phase := record.NewWindow(p.pending), ""
	p.pending, p.finalAt = nil, time.Now()
	until := w.Until()
	for _, candidate := range p.header.Phases {
		if candidate.From < until && until <= candidate.Until {
			phase = format.Shorten(format.Plain(candidate.Name), 10)
		}
	}
	text := p.streamFigures(w)
	if ratio, ok := w.Value(record.RedisHitRatio); ok {
		text += fmt.Sprintf("  hits %-6s", format.Percent(ratio))
	}
	for _, m := range []record.Metric{record.DBDemand, record.DBQueries} {
		if rate, ok := w.Value(m); ok {
			text += fmt.Sprintf("  db %-7s", format.Number(rate)+"/s")
			break
		}
	}
	text = strings.TrimRight(text+" "+phase, " ")
	if until <= p.provisionalUntil { // it would otherwise look as if time ran backwards
		text += "  (final)"
	}
	p.showStatus(text)
}

// streamFigures begins a line with what the generator saw.
func (p *Progress) streamFigures(w *record.Window) string {
	total := fmt.Sprintf("%.0f", p.header.Duration.Seconds())
	return fmt.Sprintf("  %*.0f/%ss %5s/s  avail %-6s  p99 %-7s", len(total), w.Until().Seconds(), total,
		format.Of(w, record.Offered), format.Of(w, record.Availability), format.Latency(w, "p99", p.header.Timeout))
}

// showStatus prints a line of figures, over the last one on a terminal.
func (p *Progress) showStatus(text string) {
	if !p.terminal {
		p.printLine(text)
		return
	}
	p.status, _ = format.Cut(text, statusWidth)
	fmt.Fprint(p.w, clearLine, p.status)
}
