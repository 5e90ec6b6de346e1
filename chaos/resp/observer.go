package resp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

// upkeepCommands neither read nor write a key.
var upkeepCommands = strings.Fields(`
	ACL ASKING AUTH CLIENT CLUSTER COMMAND CONFIG DBSIZE ECHO HELLO INFO MODULE PING
	PSUBSCRIBE PUBLISH PUBSUB PUNSUBSCRIBE QUIT READONLY READWRITE RESET ROLE SCRIPT SELECT SENTINEL
	SPUBLISH SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE TIME UNSUBSCRIBE`)

var healthCheckKey = regexp.MustCompile(`(?i)` + usage.HealthCheckWords + `|(^|[^a-z])(ping|probe)([^a-z]|$)`)

// An Observer watches one connection, and tells commands on keys from the rest. It
// also notices a Sentinel or a Cluster, whose clients go on to nodes that have no proxy.
type Observer struct {
	Tracker *usage.Tracker

	encrypted bool
	// What the last request asked, if its reply shows what the server is. Some
	// clients put these questions to every server, so asking shows nothing.
	askedSentinel, askedShards atomic.Bool
}

// Request implements proxy.Observer.
func (o *Observer) Request(chunk []byte) []byte {
	o.Tracker.Record(o.classify(chunk))
	return chunk
}

// Close implements proxy.Observer.
func (*Observer) Close() {}

func (o *Observer) classify(chunk []byte) usage.Purpose {
	if o.encrypted || usage.StartsTLSRecord(chunk) {
		o.encrypted = true
		return usage.Uncertain
	}
	found := usage.Upkeep
	for len(chunk) > 0 {
		words, rest, ok := cutCommand(chunk)
		if !ok {
			return usage.Uncertain // the middle of a long command, most likely
		}
		name, argument := words[0], words[1] // a key, or a subcommand
		switch {
		case slices.Contains(upkeepCommands, name):
		case healthCheckKey.MatchString(argument):
			found = usage.Uncertain
		default:
			return usage.Work
		}
		o.askedSentinel.Store(name == "SENTINEL")
		o.askedShards.Store(name == "CLUSTER" && slices.Contains([]string{"SLOTS", "SHARDS", "NODES"}, argument))
		chunk = rest
	}
	return found
}

// Reply implements proxy.Observer.
func (o *Observer) Reply(chunk []byte) []byte {
	askedSentinel := o.askedSentinel.Swap(false)
	askedShards := o.askedShards.Swap(false)
	if askedSentinel && chunk[0] == '*' {
		o.Tracker.RecordSentinel()
	}
	listsShards := askedShards && countShards(chunk) > 1
	if listsShards || bytes.HasPrefix(chunk, []byte("-MOVED ")) {
		o.Tracker.RecordCluster()
	}
	return chunk
}

// countShards reads the reply to CLUSTER SLOTS or SHARDS, which is an array, or
// to CLUSTER NODES, which is a line for each node.
func countShards(reply []byte) int {
	if n, _, ok := cutLength(reply, '*'); ok {
		return n
	}
	return bytes.Count(reply, []byte("master - "))
}
