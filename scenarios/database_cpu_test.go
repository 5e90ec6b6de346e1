package scenarios

import (
	"strings"
	"testing"
)

func TestDatabaseCPUReplacesTheModel(t *testing.T) {
	v := mustResolve(t, minimal+"database: {cpu: 0.25}", Options{}).Header().Variants[0]
	if v.DBCPU != 0.25 || v.DBQueryTime != 0 || v.DBCapacity() != 0 {
		t.Errorf("got %+v", v)
	}
	for _, c := range []struct {
		database string
		scale    float64
		want     string
	}{
		{"{cpu: 0.25, query_time: 10ms}", 1, "s.yaml:3: database.query_time: belongs to the modelled database"},
		{"{cpu: 0.001}", 1, "under the least allowed"},
		{"{cpu: 0.25}", 0.5, "database.cpu: cannot be scaled"},
	} {
		_, err := resolve(minimal+"database: "+c.database, Options{Scale: c.scale})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.database, err, c.want)
		}
	}
}
