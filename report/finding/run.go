// Package finding holds what a study of many runs found, and writes it as
// text, Markdown, JSON and a plot.
package finding

import (
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/verdict"
)

// A Study is what every finding says of itself.
type Study struct {
	Format      int                `json:"format"`
	Scenario    string             `json:"scenario"`
	Variant     string             `json:"variant"`
	Verdict     verdict.Verdict    `json:"verdict"`
	Stopped     string             `json:"stopped,omitempty"` // why it ended early
	Seconds     float64            `json:"took_s"`
	Environment record.Environment `json:"environment"`
	Notes       []string           `json:"notes,omitempty"`
}

// ExitCode is the status that the command ends with.
func (s Study) ExitCode() int { return s.Verdict.ExitCode() }

// An Outcome is what one run shows.
type Outcome string

// The outcomes. The last two say nothing about the service.
const (
	Met        Outcome = "met"
	Missed     Outcome = "missed"
	Overloaded Outcome = "overloaded" // the generator fell behind
	Invalid    Outcome = "invalid"
)

// Evidence reports whether the outcome says anything about the service.
func (o Outcome) Evidence() bool { return o == Met || o == Missed }

// A Limit is what set an answer.
type Limit string

// The limits. Only Service makes the answer the service's own.
const (
	Service Limit = "service"
	Machine Limit = "machine"
	Range   Limit = "range" // the search came to the end of what it was allowed
)

// A Run is one run of a study.
type Run struct {
	Folder  string  `json:"folder,omitempty"` // of its raw record, within the study's
	Seed    uint64  `json:"seed"`
	Outcome Outcome `json:"outcome"`
	// Reasons are the expectations that it missed, or why it proves nothing.
	Reasons []string `json:"reasons,omitempty"`
	// Limit and Cause say what held back a run that was Missed or Overloaded.
	Limit Limit  `json:"limit,omitempty"`
	Cause string `json:"cause,omitempty"`
	Figures
}

// Figures describe a run. What was not measured is nil.
type Figures struct {
	Availability  *float64 `json:"availability"`
	P99           *float64 `json:"p99_s"`
	Errors        *float64 `json:"errors"` // shares of the requests offered
	Stale         *float64 `json:"stale"`
	Degraded      *float64 `json:"degraded"`
	DBPeak        *float64 `json:"db_demand_peak"` // in the worst second
	DBShedPeak    *float64 `json:"db_shed_peak"`
	RedisMemory   *float64 `json:"redis_memory_bytes"`
	ProcessMemory *float64 `json:"process_memory_bytes"`
}

func (r Run) firstReason() string {
	if len(r.Reasons) == 0 {
		return ""
	}
	return r.Reasons[0]
}
