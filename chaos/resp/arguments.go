package resp

import (
	"bytes"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

// arguments is what has to be remembered from one word of a command to the next.
type arguments struct {
	lastKey int64 // the index of the last key, for countedKeys

	ttlIndex int64        // of the word that is the TTL, or 0
	ttlFlags commandFlags // flagSeconds and flagAbsolute

	operandIndex int64 // of a word that belongs to the option before it, and is not an option itself
	replyMode    replyMode
}

// A replyMode is how far a command has got with being CLIENT REPLY ON, OFF or SKIP.
type replyMode uint8

const (
	repliesUnchanged replyMode = iota
	repliesNamed
	repliesOn
	repliesOff
	repliesSkip
)

var (
	replyModes = map[string]replyMode{"ON": repliesOn, "OFF": repliesOff, "SKIP": repliesSkip}
	ttlOptions = map[string]commandFlags{
		"EX": flagSeconds, "PX": 0, "EXAT": flagSeconds | flagAbsolute, "PXAT": flagAbsolute,
	}
)

// begin notes what follows from the command's name and its number of words.
func (a *arguments) begin(c *command, words int64) {
	*a = arguments{}
	switch c.spec.verb {
	case verbSetEx, verbExpire:
		a.ttlIndex, a.ttlFlags = 2, c.spec.flags
	case verbSetNX, verbSetEachNX:
		c.options |= ifAbsent
	case verbSubscribe:
		c.number = words - 1
		if c.number == 0 {
			c.options |= everything
		}
	}
	if c.spec.has(flagBlocks) {
		c.options |= blocking
	}
}

// isKey reports whether the word that is being read is a key.
func (r *requestState) isKey() bool {
	switch r.command.spec.keys {
	case firstKey:
		return r.index == 1
	case allKeys:
		return true
	case allButLast:
		return r.index < r.words-1
	case keysInPairs:
		return r.index%2 == 1
	case countedKeys:
		return r.index > 2 && r.index <= r.arguments.lastKey
	}
	return false
}

// takeArgument reads a word that is neither the command's name nor a key.
func (o *observer) takeArgument(word []byte, size int64) {
	r, c := &o.request, &o.request.command
	if r.index == r.arguments.ttlIndex {
		o.takeTTL(word)
		return
	}
	if c.spec.has(flagOfField) {
		c.fields = (31*c.fields + uint32(xxhash.Sum64(word))) | 1
		return
	}
	switch c.spec.verb {
	case verbSet:
		if r.index == 2 {
			o.takeValue(word, size)
		} else {
			r.takeOption(word)
		}
	case verbGetEx:
		r.takeOption(word)
	case verbSetNX, verbGetSet, verbSetEx, verbSetEach, verbSetEachNX:
		o.takeValue(word, size)
	case verbSetFields:
		o.takeValue(nil, size)
	case verbSelect:
		c.number, _ = parseInt(word) // Redis refuses what is not a number
	case verbClient:
		r.takeClientArgument(word)
	case verbReadStream:
		if bytes.EqualFold(word, []byte("BLOCK")) {
			c.options |= blocking
		}
	case verbTopology:
		if r.index == 1 {
			c.subcommand = string(appendUpper(nil, word))
		}
	case verbOther:
		if c.spec.keys == countedKeys && r.index == 2 {
			count, _ := parseInt(word)
			r.arguments.lastKey = 2 + count
		}
	}
}

// takeValue adds to what is known of the last key's value. The word is nil if it is only a part of that.
func (o *observer) takeValue(word []byte, size int64) {
	if o.request.command.keys == 0 {
		return
	}
	key := o.waiting.lastKey()
	key.valueSize += size
	if o.request.command.spec.verb != verbSetFields && size <= keystats.SmallValue {
		key.valueHash = xxhash.Sum64(word)
	}
}

// takeOption reads an option of SET or GETEX.
func (r *requestState) takeOption(word []byte) {
	if r.index == r.arguments.operandIndex {
		return
	}
	var buffer [maxName]byte
	option := appendUpper(buffer[:0], word)
	switch string(option) {
	case "NX":
		r.command.options |= ifAbsent
	case "XX":
		r.command.options |= conditional
	case "IFEQ", "IFNE", "IFDEQ", "IFDNE":
		r.command.options |= conditional
		r.arguments.operandIndex = r.index + 1
	case "GET":
		r.command.options |= returnsOld
	case "KEEPTTL":
		r.command.options |= keepsTTL
	default:
		if flags, isTTL := ttlOptions[string(option)]; isTTL {
			r.arguments.ttlIndex, r.arguments.ttlFlags = r.index+1, flags
		}
	}
}

func (r *requestState) takeClientArgument(word []byte) {
	switch {
	case r.words != 3:
	case r.index == 1 && bytes.EqualFold(word, []byte("REPLY")):
		r.arguments.replyMode = repliesNamed
	case r.arguments.replyMode == repliesNamed:
		var buffer [maxName]byte
		r.arguments.replyMode = replyModes[string(appendUpper(buffer[:0], word))]
	}
}

// maxTTL is well within what a Duration can hold. A longer TTL is counted as this one.
const maxTTL = 200 * 365 * 24 * time.Hour

// takeTTL reads a TTL in any of its four forms.
func (o *observer) takeTTL(word []byte) {
	c, flags := &o.request.command, o.request.arguments.ttlFlags
	n, ok := parseInt(word)
	if !ok {
		return
	}
	milliseconds := float64(n)
	if flags&flagSeconds != 0 {
		milliseconds *= 1000
	}
	if flags&flagAbsolute != 0 {
		milliseconds -= float64(o.began.Add(o.now).UnixMilli())
	}
	c.options |= hasDeadline
	c.ttl = fromMilliseconds(milliseconds)
	c.lifetime = c.ttl
}

// fromMilliseconds gives a Duration from 0 to maxTTL.
func fromMilliseconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), float64(maxTTL.Milliseconds()))) * time.Millisecond
}
