package runner

import (
	"os"
	"runtime/debug"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9/logging"
)

// TuneProcess sets what is global to a process that runs drills.
func TuneProcess() {
	// Both log every broken connection, which faults make by the thousand; they are counted instead.
	logging.Disable()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it refuses only nil
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300) // a collection takes a quarter of the cores while it runs
	}
}
