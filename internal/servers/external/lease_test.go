package external

import (
	"math"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALeaseWhoseHolderIsGoneIsAbandoned(t *testing.T) {
	const elsewhere = "cachedrill on another.test, process 1"
	missing := holderPrefix() + strconv.Itoa(math.MaxInt32)
	for name, c := range map[string]struct {
		lease
		renewed, want bool
	}{
		"killed just now":               {lease{missing, 0}, false, true},
		"on a machine of the same name": {lease{missing, 0}, true, false},
		"suspended":                     {lease{holderPrefix() + strconv.Itoa(os.Getppid()), time.Hour}, false, false},
		"another run in this process":   {lease{thisHolder(), time.Minute}, false, false},
		"killed, and had our ID":        {lease{thisHolder(), time.Hour}, false, true},
		"stalled elsewhere":             {lease{elsewhere, time.Minute}, false, false},
		"killed elsewhere":              {lease{elsewhere, 3 * time.Minute}, false, true},
		"not a lease":                   {lease{"theirs", time.Hour}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got, err := isAbandoned(t.Context(), func() (lease, error) {
				if c.renewed {
					return c.lease, nil
				}
				return lease{c.holder, c.age + time.Since(began)}, nil
			})
			if got != c.want || err != nil {
				t.Errorf("%s: got %t, %v", name, got, err)
			}
		})
	}
}
