package servers

import (
	"math"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAClaimWhoseHolderIsGoneIsAbandoned(t *testing.T) {
	const elsewhere = "cachedrill on another.test, process 1"
	missing := holderPrefix() + strconv.Itoa(math.MaxInt32)
	for name, c := range map[string]struct {
		claim
		renewed, want bool
	}{
		"killed just now":               {claim{missing, 0}, false, true},
		"on a machine of the same name": {claim{missing, 0}, true, false},
		"suspended":                     {claim{holderPrefix() + strconv.Itoa(os.Getppid()), time.Hour}, false, false},
		"another run in this process":   {claim{thisHolder(), time.Minute}, false, false},
		"killed, and had our ID":        {claim{thisHolder(), time.Hour}, false, true},
		"stalled elsewhere":             {claim{elsewhere, time.Minute}, false, false},
		"killed elsewhere":              {claim{elsewhere, 3 * time.Minute}, false, true},
		"not a claim":                   {claim{"theirs", time.Hour}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got, err := abandoned(t.Context(), func() (claim, error) {
				if c.renewed {
					return c.claim, nil
				}
				return claim{c.holder, c.silence + time.Since(began)}, nil
			})
			if got != c.want || err != nil {
				t.Errorf("%s: got %t, %v", name, got, err)
			}
		})
	}
}
