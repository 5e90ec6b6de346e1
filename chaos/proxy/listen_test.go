package proxy

import "testing"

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
