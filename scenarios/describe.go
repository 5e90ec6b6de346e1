package scenarios

import (
	"fmt"

	"github.com/cachedrill/cachedrill/record"
)

func (s *Scenario) describe(v Variant) record.Variant {
	d := record.Variant{Name: v.Name, Expect: v.Expect}
	if v.Target != nil {
		d.MustExist = s.mustExist(v.Target)
		return d
	}
	d.Mitigations, d.Topology = v.Mitigations.Names(), v.Redis.Topology
	d.DBConnections, d.DBQueryTime = v.Database.Connections, v.Database.QueryTime
	if b := v.Cache.Batch; b != nil && b.Expires < s.Duration {
		label := "Hot key due"
		if top := min(b.Top, v.Data.Products); top > 1 {
			label = fmt.Sprintf("Batch of %v due", top)
		}
		d.Marks = []record.Mark{{At: b.Expires, Label: label}}
	}
	return d
}

// mustExist names the streams whose 404s would be a mistake. The reference service
// needs none: its answers are checked against its data, and a false 404 is wrong.
func (s *Scenario) mustExist(t *Target) (names []string) {
	if t.Reference {
		return nil
	}
	for _, stream := range s.Traffic {
		if stream.Keys.Absent == nil && !t.Decides404(stream) {
			names = append(names, stream.Name)
		}
	}
	return names
}
