// Package finding holds what a study of many runs found: a Capacity or an Ablation, each with its Runs.
// Package study fills these in, package studyreport renders them, and their JSON tags are the format of
// capacity.json and ablation.json.
package finding

import (
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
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

// The outcomes. Only the first two say anything about the service.
const (
	Met        Outcome = "met"
	Missed     Outcome = "missed"
	Overloaded Outcome = "overloaded" // the generator fell behind, or the machine starved the service
	Capped     Outcome = "capped"     // it missed, but perhaps through our own cap on connections
	Invalid    Outcome = "invalid"
	// Unsteady is of a set of mitigations, never of a run: it missed once, and met in its other runs.
	Unsteady Outcome = "unsteady"
)

// Confirming is how many runs must miss before the miss is put down to the
// service. One may be a hiccup of the machine or the network.
const Confirming = 2

// Evidence reports whether the outcome says anything about the service.
func (o Outcome) Evidence() bool { return o == Met || o == Missed }

// A Limit is what set an answer.
type Limit string

// The limits. Only Service makes the answer the service's own.
const (
	Service Limit = "service"
	Machine Limit = "machine"
	Cap     Limit = "connections" // the generator's own cap on them
	Range   Limit = "range"       // the search came to the end of what it was allowed
)

// A Run is one run of a study.
type Run struct {
	Folder  string  `json:"folder,omitempty"` // of its raw record, within the study's
	Seed    uint64  `json:"seed"`
	Outcome Outcome `json:"outcome"`
	// Reasons are the expectations that it missed, or why it proves nothing.
	Reasons []string `json:"reasons,omitempty"`
	// Limit and Cause say what held back a run that was Missed, Overloaded or Capped.
	Limit Limit  `json:"limit,omitempty"`
	Cause string `json:"cause,omitempty"`
	Figures
}

// Figures describe a run. What was not measured is nil.
type Figures struct {
	Availability  *float64 `json:"availability"`
	P99           *float64 `json:"p99_s"`
	P99TimedOut   bool     `json:"p99_timed_out,omitempty"` // P99 is the timeout, and the true figure is higher
	Errors        *float64 `json:"errors"`                  // shares of the requests offered
	Stale         *float64 `json:"stale"`
	Degraded      *float64 `json:"degraded"`
	DBPeak        *float64 `json:"db_demand_peak"`                   // in the worst second
	DBPeakPartial bool     `json:"db_demand_peak_partial,omitempty"` // readings were missed, so it may be higher
	DBCPU         *float64 `json:"db_cpu"`
	DBShedPeak    *float64 `json:"db_shed_peak"`
	RedisMemory   *float64 `json:"redis_memory_bytes"`
	ProcessMemory *float64 `json:"process_memory_bytes"`
}
