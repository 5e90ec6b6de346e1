package runner

import (
	"os"
	"runtime/debug"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9/logging"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// SilenceDrivers stops the Redis and MySQL clients from logging every broken
// connection, which faults make by the thousand. They are counted instead.
func SilenceDrivers() {
	logging.Disable()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it refuses only nil
}

// collectorBound is the rate of Redis commands, each of which allocates, past
// which collecting their garbage would be what limits a two-core machine.
const collectorBound = 350_000

// makeRoomForGarbage trades memory for fewer collections in the runs that need it.
func makeRoomForGarbage(v scenarios.Variant, plan loadgen.Plan) (restore func()) {
	if v.Mitigations.LocalCache != nil || plan.PeakRate() <= collectorBound || os.Getenv("GOGC") != "" {
		return func() {}
	}
	usual := debug.SetGCPercent(300)
	return func() { debug.SetGCPercent(usual) }
}
