package runner

import (
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9/logging"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// ownsProcess is false under the Go API, where the process is the caller's.
var ownsProcess atomic.Bool

// OwnProcess lets runs change settings that hold for the whole process: the
// collector's, and those of libraries. Only the command calls it.
func OwnProcess() {
	ownsProcess.Store(true)
	servers.UseTestcontainers()
	// The clients would log every broken connection, which faults make by the
	// thousand. They are counted instead.
	logging.Disable()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it refuses only nil
}

// collectorBound is the rate of Redis commands, each of which allocates, past
// which collecting their garbage would be what limits a two-core machine.
const collectorBound = 350_000

// makeRoomForGarbage trades memory for fewer collections in the runs that need it.
func makeRoomForGarbage(v scenarios.Variant, plan loadgen.Plan) (restore func()) {
	needed := v.Mitigations.LocalCache == nil && plan.PeakRate() > collectorBound
	if !needed || !ownsProcess.Load() || os.Getenv("GOGC") != "" {
		return func() {}
	}
	usual := debug.SetGCPercent(300)
	return func() { debug.SetGCPercent(usual) }
}
