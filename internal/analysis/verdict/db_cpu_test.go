package verdict

import (
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestAMissedReadingOfDBCPUMayHaveBeenIdleOrFull(t *testing.T) {
	// halfUsed leaves the first part of the run's minute unread.
	halfUsed := func(from time.Duration) func(drill) {
		return func(d drill) {
			d.Variants[0].DBCPU = 0.25
			d.each(from, 60*sec, func(in *record.Interval) {
				in.Gauges[record.DBCPU], in.Gauges[record.DBCPULimit] = 0.5, 0.25
			})
		}
	}
	judgeAll(t, sec, []verdictCase{
		{"all read", expect("metric: db_cpu, above: 49%, below: 51%"), halfUsed(0), Pass, "50%"},
		{"met either way", expect("metric: db_cpu, above: 44%, below: 56%"), halfUsed(6 * sec), Pass, ""},
		{"perhaps full", expect("metric: db_cpu, below: 54%"), halfUsed(6 * sec), Invalid, ""},
		{"perhaps idle", expect("metric: db_cpu, above: 46%"), halfUsed(6 * sec), Invalid, ""},
		{"never read", expect("metric: db_cpu, below: 15%"), halfUsed(60 * sec), Invalid, ""},
	})
}
