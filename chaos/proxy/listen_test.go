package proxy

import (
	"net"
	"strconv"
	"testing"
)

func TestAPortThatWasGivenBackIsNotDrawnAgainSoon(t *testing.T) {
	drawn := map[string]bool{}
	for range 500 { // independent draws would almost surely repeat one
		listener, err := ListenFree()
		if err != nil {
			t.Fatal(err)
		}
		addr := listener.Addr().String()
		listener.Close()
		if drawn[addr] {
			t.Fatalf("%s was drawn twice", addr)
		}
		drawn[addr] = true
	}
}

func TestAReservedPortIsNotDrawn(t *testing.T) {
	next := firstFreePort + portOrder()[(portsDrawn.Load()+1)%freePortCount]
	Reserve(strconv.Itoa(next))
	listener, err := ListenFree()
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if listener.Addr().(*net.TCPAddr).Port == next {
		t.Errorf("port %d was drawn", next)
	}
}
