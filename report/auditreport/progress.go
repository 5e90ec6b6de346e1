package auditreport

import (
	"fmt"
	"io"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

const (
	eraseLine = "\x1b[K"
	// maxDoingWidth keeps a line that will be erased from wrapping in a terminal of 80 columns.
	maxDoingWidth = 76
)

// Progress shows an audit while it goes, with a line for each check. A terminal also has a last line that
// says what is being done.
type Progress struct {
	w          io.Writer
	isTerminal bool
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer, isTerminal bool) Progress { return Progress{w, isTerminal} }

// Doing says what is about to be done. It leaves the cursor at the start of the line, for whatever comes next.
func (p Progress) Doing(what string) {
	if p.isTerminal {
		fmt.Fprint(p.w, eraseLine, format.Shorten(format.Plain(what), maxDoingWidth), "...\r")
	}
}

// Checked gives a check's result.
func (p Progress) Checked(check finding.Check) {
	p.Erase()
	fmt.Fprintf(p.w, "%-15s  %-8s  %.1f s\n", check.Name, status(check).Text, check.Seconds)
}

// Erase removes the line that says what is being done.
func (p Progress) Erase() {
	if p.isTerminal {
		fmt.Fprint(p.w, eraseLine)
	}
}
