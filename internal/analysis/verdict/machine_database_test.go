package verdict

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestADatabaseThatTheMachineStarvesIsNotTheServicesFault(t *testing.T) {
	// busy gives the database a db_cpu from 20 s to 30 s, with so many queries under way, and all of it otherwise.
	busy := func(machine gauges, used, queries float64, faults ...record.Fault) func(drill) {
		return onMachine(machine, func(d drill) {
			d.Variants[0].DBCPU, d.Variants[0].DBQueryTime = 0.2, 0
			d.run().Faults = faults
			d.each(0, 60*sec, func(in *record.Interval) {
				in.Gauges[record.DBCPU], in.Gauges[record.DBCPULimit] = 1, 0.2
			})
			d.each(20*sec, 30*sec, func(in *record.Interval) {
				in.Gauges[record.DBCPU] = used
				in.Counts[record.DBBusyTime] = int64(queries * float64(in.Length/time.Microsecond))
			})
			d.answerSlowly(20*sec, 30*sec)
		})
	}
	fault := func(kind string) record.Fault { return record.Fault{Kind: kind, At: 20 * sec, Until: 30 * sec} }
	full, fast := []string{"metric: db_cpu, above: 97%"}, []string{"metric: p99, below: 15ms"}
	const blamed = "the database got only 70% of database.cpu while queries waited"
	judgeAll(t, sec, []verdictCase{
		{"starved", full, busy(nicedMachine, 0.7, 16), Invalid, blamed},
		{"starved while squeezed", full, busy(nicedMachine, 0.7, 16, fault("db_cpu")), Invalid, blamed},
		{"cores to spare", full, busy(idleMachine, 0.7, 16), Fail, "expected db_cpu"},
		{"little to do", full, busy(nicedMachine, 0.7, 0.3), Fail, "expected db_cpu"},
		{"held up by a fault", full, busy(nicedMachine, 0.7, 16, fault("db_latency")), Fail, "expected db_cpu"},
		{"out of its allowance", fast, busy(nicedMachine, 1, 16), Fail, "300 ms"},
	})
}
