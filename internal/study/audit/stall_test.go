package audit

import (
	"testing"
	"testing/synctest"
	"time"
)

// A fake clock cannot stall, so TestACheckDuringAStallIsMadeAgain imitates what the watch then reports.
func TestWaitingIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := watchForStalls()
		time.Sleep(time.Second)
		if stall := stop(); stall != 0 {
			t.Errorf("it saw a stall of %s", stall)
		}
	})
}
