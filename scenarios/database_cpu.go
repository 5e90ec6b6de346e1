package scenarios

import (
	"errors"
	"fmt"

	"github.com/cachedrill/cachedrill/internal/settings"
)

// applyDatabaseCPU turns the model off where database.cpu replaces it. Only the tree can tell a
// query time that was written, which is refused, from the default.
func (c *config) applyDatabaseCPU(tree *settings.Tree) error {
	db := &c.Database
	if db.CPU == 0 {
		return nil
	}
	const leastCPU = 0.02 // the deepest squeeze of this is the least that a cgroup can give
	if db.CPU < leastCPU {
		return tree.ErrorAt(fmt.Errorf("%v is under the least allowed, %v", db.CPU, leastCPU), "database", "cpu")
	}
	if db.QueryTime > 0 && tree.At("database", "query_time") != nil {
		err := errors.New("belongs to the modelled database, and with cpu a query takes as long as the server needs; " +
			"leave it out, or set it to 0s")
		return tree.ErrorAt(err, "database", "query_time")
	}
	db.QueryTime = 0
	return nil
}
