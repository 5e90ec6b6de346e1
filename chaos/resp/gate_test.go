package resp

import (
	"slices"
	"testing"
	"testing/synctest"
)

func withFaults() Config { return Config{Faults: new(Faults)} }

func TestAGateIsAskedOnlyAboutStoredKeys(t *testing.T) {
	const commands = "GET a; SET b 1; DEL c; SETEX d 5 1; EXPIRE e 5; MSET f 1 g 2; HSET h k v; INCR i; SETNX j 1"
	forEachSplit(t, withFaults, func(t *testing.T, c *conversation) {
		var asked string
		undo := c.Faults.AddGate(&Gate{Hold: func(key []byte) func() {
			asked += string(key)
			return nil
		}})
		c.send(encode(commands))
		undo()
		c.send(encode("SET z 1"))
		expect(t, "keys", asked, "bdfghj")
		expect(t, "to the server", c.toServer, encode(commands+"; SET z 1"))
	})
}

func TestAGateKeepsACommandFromRedisUntilItOpens(t *testing.T) {
	const held = "SET held 1; DEL other"
	for _, size := range []int{1, 7, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			c := newConversation(withFaults(), size)
			defer c.Close()
			opened := make(chan struct{})
			c.Faults.AddGate(&Gate{Hold: func(key []byte) func() {
				if string(key) != "held" {
					return nil
				}
				return func() { <-opened }
			}})
			c.send(encode("GET a; SET free 1"))

			wire := []byte(encode(held))
			forwarded := make(chan byte, len(wire))
			go func() {
				for chunk := range slices.Chunk(wire, size) {
					for _, b := range c.Request(chunk) {
						forwarded <- b
					}
				}
			}()
			synctest.Wait()
			if len(forwarded) >= len(encode("SET held 1")) {
				t.Errorf("in chunks of %d, the command passed a closed gate", size)
			}
			c.receive(lines("$1 x +OK"))
			expect(t, "replies to earlier commands", c.toClient, lines("$1 x +OK"))

			close(opened)
			synctest.Wait()
			expect(t, "bytes forwarded", len(forwarded), len(wire))
		})
	}
}
