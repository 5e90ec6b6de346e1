package chaos

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// upkeepCommands neither read nor write a key.
var upkeepCommands = strings.Fields(`
	ACL ASKING AUTH CLIENT CLUSTER COMMAND CONFIG DBSIZE ECHO HELLO INFO MODULE PING
	PSUBSCRIBE PUBLISH PUBSUB PUNSUBSCRIBE QUIT READONLY READWRITE RESET ROLE SCRIPT SELECT SENTINEL
	SPUBLISH SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE TIME UNSUBSCRIBE`)

// A redisClassifier tells commands on keys from the rest, and notices a Sentinel
// or a Cluster, whose clients go on to nodes that the proxy does not stand before.
type redisClassifier struct {
	usage     *usage
	encrypted bool
	// What the last request asked, if its reply shows what the server is. Some
	// clients put these questions to every server, so asking shows nothing.
	askedSentinel, askedShards atomic.Bool
}

func (c *redisClassifier) request(chunk []byte) purpose {
	if c.encrypted || startsTLSRecord(chunk) {
		c.encrypted = true
		return uncertain
	}
	found := upkeep
	for len(chunk) > 0 {
		words, rest, ok := cutCommand(chunk)
		if !ok {
			return uncertain // the middle of a long command, most likely
		}
		name, subcommand := words[0], words[1]
		switch {
		case slices.Contains(upkeepCommands, name):
		case healthCheckName.MatchString(subcommand): // which here is the key
			found = uncertain
		default:
			return work
		}
		c.askedSentinel.Store(name == "SENTINEL")
		c.askedShards.Store(name == "CLUSTER" && slices.Contains([]string{"SLOTS", "SHARDS", "NODES"}, subcommand))
		chunk = rest
	}
	return found
}

func (c *redisClassifier) reply(chunk []byte) {
	if c.askedSentinel.Swap(false) && chunk[0] == '*' {
		c.usage.note(&c.usage.sentinel)
	}
	listsShards := c.askedShards.Swap(false) && countShards(chunk) > 1
	if listsShards || bytes.HasPrefix(chunk, []byte("-MOVED ")) {
		c.usage.note(&c.usage.cluster)
	}
}

// countShards reads the reply to CLUSTER SLOTS or SHARDS, which is an array, or
// to CLUSTER NODES, which is a line for each node.
func countShards(reply []byte) int {
	if n, _, ok := cutLength(reply, '*'); ok {
		return n
	}
	return bytes.Count(reply, []byte("master - "))
}

// cutCommand gives the first two words of the first command, in upper case, and
// what follows the command. A command that is cut short has no rest.
func cutCommand(chunk []byte) (words [2]string, rest []byte, ok bool) {
	count, rest, ok := cutLength(chunk, '*')
	if !ok {
		// Health checks are the only clients that still send commands inline.
		line, rest, _ := bytes.Cut(chunk, []byte("\n"))
		return [2]string{"PING"}, rest, bytes.EqualFold(bytes.TrimSpace(line), []byte("PING"))
	}
	const longestWord = 128
	for i := range count {
		size, after, ok := cutLength(rest, '$')
		if !ok || size > len(after)-len("\r\n") {
			return words, nil, i > 0
		}
		if i < len(words) && size <= longestWord {
			words[i] = strings.ToUpper(string(after[:size]))
		}
		rest = after[size+len("\r\n"):]
	}
	return words, rest, count > 0
}

// cutLength reads a line such as "*3\r\n".
func cutLength(b []byte, marker byte) (n int, rest []byte, ok bool) {
	if len(b) == 0 || b[0] != marker {
		return 0, nil, false
	}
	digits, rest, found := bytes.Cut(b[1:], []byte("\r\n"))
	n, err := strconv.Atoi(string(digits))
	return n, rest, found && err == nil && n >= 0
}
