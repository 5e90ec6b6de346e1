package stack

import (
	"testing"
	"time"
)

func TestSmoke(t *testing.T) {
	for _, c := range [][2]string{{Embedded, Single}, {Local, Single}, {Local, AOF}, {Local, Sentinel}, {Local, Cluster}} {
		began := time.Now()
		r, err := StartRedis(t.Context(), c[0], RedisSettings{Topology: c[1]}, "")
		if err != nil {
			t.Fatal(err)
		}
		t.Log(c, time.Since(began), r.Version(), r.Endpoint(), r.Sync(t.Context()), r.Stats(t.Context()), r.Err(), r.Close())
	}
	for _, mode := range []string{Embedded, Local} {
		began := time.Now()
		d, err := StartDB(t.Context(), mode, DBSettings{})
		if err != nil {
			t.Fatal(err)
		}
		t.Log(time.Since(began), d.Version(), d.DirectDSN, d.Close())
	}
}
