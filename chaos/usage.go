package chaos

import (
	"regexp"
	"sync"
	"time"
)

// Traffic of uncertain purpose, such as TLS, is told from health checks by its
// rate: it must come in busyTicks different ticks within busyWindow, which takes
// about three requests a second. Ticks make a pool that pings all its
// connections at once count once.
const (
	tick       = 100 * time.Millisecond
	busyTicks  = 12
	busyWindow = 5 * time.Second
)

// Many health checks write and read a key or a row of their own, with one of these
// words in its name. Real data may be so named too, so its rate decides.
const healthCheckWords = `health|heartbeat|liveness|readiness`

var healthCheckName = regexp.MustCompile(`(?i)` + healthCheckWords + `|(^|[^a-z])(ping|probe)([^a-z]|$)`)

// A purpose is what some bytes from a client are for.
type purpose int

const (
	upkeep    purpose = iota // logging in, pings, finding nodes, subscriptions
	uncertain                // encrypted, of a protocol not known here, or named like a health check
	work                     // reading or writing data
)

// A classifier reads one connection's traffic, a chunk at a time. Its two
// methods are called from different goroutines.
type classifier interface {
	request(chunk []byte) purpose
	reply(chunk []byte)
}

// A usage is the evidence that a user's service does its work through a proxy.
type usage struct {
	mu        sync.Mutex
	worked    chan struct{} // closed once that is shown
	hasWorked bool
	ticks     []time.Time // the latest with uncertain traffic, at most busyTicks
	sentinel  bool        // clients ask the server what a Sentinel knows
	cluster   bool        // the server is one of several shards
}

func newUsage() *usage { return &usage{worked: make(chan struct{})} }

// forget drops the work seen so far. What the server is stays known.
func (u *usage) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.worked, u.hasWorked, u.ticks = make(chan struct{}), false, nil
}

func (u *usage) add(p purpose, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.hasWorked {
		return
	}
	if p == uncertain {
		u.addTick(now)
	}
	busy := len(u.ticks) == busyTicks && now.Sub(u.ticks[0]) <= busyWindow
	if p == work || busy {
		u.hasWorked = true
		close(u.worked)
	}
}

func (u *usage) addTick(now time.Time) {
	if n := len(u.ticks); n > 0 && now.Sub(u.ticks[n-1]) < tick {
		return
	}
	u.ticks = append(u.ticks, now)
	if len(u.ticks) > busyTicks {
		u.ticks = u.ticks[1:]
	}
}

// whenWorked returns a channel that is closed once work has been seen.
func (u *usage) whenWorked() <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.worked
}

// note sets one of u's flags.
func (u *usage) note(flag *bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	*flag = true
}

// startsTLSRecord looks for a content type and then a version, 3.x.
func startsTLSRecord(chunk []byte) bool {
	return len(chunk) >= 5 && chunk[0] >= 20 && chunk[0] <= 23 && chunk[1] == 3 && chunk[2] <= 4
}
