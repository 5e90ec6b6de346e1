package http1

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// offerFor sends a request every 10 ms, and each millisecond lets the server act.
func (p *testPool) offerFor(requests int, serve func()) {
	for tick := range 10*requests + 200 {
		if tick%10 == 0 && tick < 10*requests {
			p.offer(time.Second)
		}
		time.Sleep(ms)
		p.advance(ms)
		serve()
	}
}

func TestSpareConnectionsDoNotStarveAServerWithFewWorkers(t *testing.T) {
	for _, workers := range []int{1, 8} {
		synctest.Test(t, func(t *testing.T) {
			p := newTestPool(t, "")
			p.offerFor(90, func() {
				free := workers // each serves the oldest connection that it can, until that closes
				for _, s := range p.fake.sockets {
					if s.closed || free == 0 {
						continue
					}
					free--
					if s.busy() {
						s.answer()
					}
				}
			})
			if got := p.counts[record.OK]; got != 90 || p.coreSize != workers {
				t.Errorf("%d workers: %d of 90 answered, with %d connections in turn", workers, got, p.coreSize)
			}
		})
	}
}

func TestSlowAnswersDoNotNarrowTheSpread(t *testing.T) {
	for name, slowEvery := range map[string]int64{"all": 1, "half": 2, "a fifth": 5} {
		synctest.Test(t, func(t *testing.T) {
			p := newTestPool(t, "")
			p.offerFor(200, func() {
				for _, s := range p.busy() {
					at := s.conn.sent.At(0).At
					if int64(at/(10*ms))%slowEvery != 0 || p.now-at >= 25*ms {
						s.answer()
					}
				}
			})
			if p.coreSize != 32 || p.core != 32 {
				t.Errorf("%s slow: %d connections in turn, of %d", name, p.core, p.coreSize)
			}
		})
	}
}
