package verdict

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// Only a cgroup of ours makes sure that the database gets database.cpu. Under Docker's limit or signals a busy
// machine can leave it less, while cachedrill itself, which wants little, never waits for a core.

// wholeAllowance is the db_cpu from which the database is taken to have got all that it was allowed.
const wholeAllowance = 0.95

// databaseShortOfCPU reports whether the database had work all the time and still used less than its allowance.
// On a starved machine, that is the machine's doing.
func databaseShortOfCPU(run *record.Run, in *record.Interval) bool {
	used, limited := in.Gauges[record.DBCPU]
	return limited && used < wholeAllowance && databaseWantedCPU(run, in)
}

// databaseWantedCPU reports whether queries were under way throughout an interval, with no fault to hold them up.
func databaseWantedCPU(run *record.Run, in *record.Interval) bool {
	heldUp := slices.ContainsFunc(run.Faults, func(f record.Fault) bool {
		isSqueeze := f.Kind == "db_cpu" // which lowers the allowance too
		return !isSqueeze && f.At < in.Until() && in.From < f.Until
	})
	return !heldUp && in.Counts[record.DBBusyTime] >= in.Length.Microseconds()
}

// databaseEvidence gives a clause on the database if it was short of CPU over some intervals, and otherwise "".
func databaseEvidence(run *record.Run, intervals []record.Interval) string {
	working := slices.DeleteFunc(slices.Clone(intervals), func(in record.Interval) bool {
		return !databaseWantedCPU(run, &in)
	})
	used, limited := record.NewWindow(working).Value(record.DBCPU)
	if !limited || used >= wholeAllowance {
		return ""
	}
	return fmt.Sprintf(", and the database got only %s of database.cpu while queries waited", format.Percent(used))
}
