package httpapi

import (
	"net"
	"net/http"
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

// One query holds the only connection to the database, and the client of the next leaves while it waits.
func TestAHangUpDropsARequestThatWaitsForTheDatabase(t *testing.T) {
	const lastRequest = "GET /products/2 HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n"
	reset := func(c *net.TCPConn) error {
		must(t, c.SetLinger(0))
		return c.Close()
	}
	for name, c := range map[string]struct {
		request string
		hangUp  func(*net.TCPConn) error
	}{
		"closed":                 {request("GET", "/products/2", ""), (*net.TCPConn).Close},
		"reset":                  {request("GET", "/products/2", ""), reset},
		"after its last request": {lastRequest, reset},
		"a write":                {request("PUT", "/products/2", ""), reset},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, `{cache: {preload: none}, database: {connections: 1}, mitigations: {drop_abandoned: true}}`)
			unlock := r.lockDatabase()
			addr, _ := r.listen()
			patient, impatient := dial(t, addr), dial(t, addr)
			patient.send(request("GET", "/products/1", ""))
			eventually(t, "the first read is under way", func() bool { return r.count(record.DBDemand) == 1 })
			impatient.send(c.request)
			eventually(t, "the second request has come", func() bool { return r.count(record.Served) == 2 })

			must(t, c.hangUp(impatient.Conn.(*net.TCPConn)))
			eventually(t, "it is dropped", func() bool { return r.count(record.Dropped) == 1 })
			unlock()
			if status, _ := patient.reply("GET"); status != http.StatusOK {
				t.Errorf("the client that stayed got %d", status)
			}
			r.wantCounts(counts{record.Dropped: 1, record.DBQueries: 1, record.DBWrites: 0})
		})
	}
}

func TestAShutdownIsNotAHangUp(t *testing.T) {
	r := newFixture(t, `{cache: {preload: none}, database: {connections: 1}, mitigations: {drop_abandoned: true}}`)
	unlock := r.lockDatabase()
	addr, stop := r.listen()
	busy, idle := dial(t, addr), dial(t, addr)
	idle.want("GET", "/health", "", http.StatusOK, "")
	busy.send(request("GET", "/products/1", "") + request("GET", "/products/2", ""))
	eventually(t, "both reads are under way", func() bool { return r.count(record.DBDemand) == 2 })

	stopped := make(chan error)
	go func() { stopped <- stop() }()
	_, _ = idle.replies.ReadByte() // until the shutdown closes it
	unlock()
	for range 2 {
		if status, _ := busy.reply("GET"); status != http.StatusOK {
			t.Errorf("a read under way got %d", status)
		}
	}
	must(t, <-stopped)
}
