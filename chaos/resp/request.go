package resp

import (
	"bytes"
	"encoding/hex"

	"github.com/cespare/xxhash/v2"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

const (
	// maxHeldRequest is how much of a command may be held back to be altered. It is never a value.
	maxHeldRequest = 8 << 10
	// refusedCommand is sent in place of one that a fault refuses. Redis rejects it as unknown, so the
	// error comes in its turn and spoils a transaction, just as the real one would.
	refusedCommand = "*1\r\n$18\r\nCACHEDRILL.REFUSED\r\n"
)

// A requestState is where an observer is in the client's bytes.
type requestState struct {
	editor
	lines lineReader
	bulk  bulkReader

	lost        bool // the rest is passed on unread
	replicating bool // and that is because the client is a replica
	purpose     usage.Purpose
	repliesOff  bool
	skipsReply  bool     // of the next command
	waits       []func() // of the gates that hold the present chunk

	// The command that is being read.
	command   command
	faults    *activeFaults // in force when it began
	inline    bool
	words     int64 // how many it has, with its name; 0 between commands
	index     int64 // of the word that is being read
	keepsKeys bool
	arguments arguments

	name    []byte // in upper case
	longKey []byte
	keyHash xxhash.Digest
}

// readRequest reads one line or bulk string, or as much of it as the chunk has.
func (o *observer) readRequest() {
	r := &o.request
	if r.bulk.left > 0 {
		o.readWord()
		return
	}
	if r.words == 0 && len(r.lines.partial) == 0 {
		o.beginCommand()
		if r.lost {
			return
		}
	}
	line, complete := r.lines.next(&r.cursor)
	if !complete {
		return
	}
	if r.inline {
		o.readInline(line)
		return
	}
	n, ok := parseInt(line[min(1, len(line)):])
	switch {
	case ok && r.words == 0:
		r.words = max(n, 0) // Redis ignores an empty array
		if r.words == 0 {
			r.release()
		}
	case ok && line[0] == '$' && n >= 0:
		r.bulk.begin(n)
		if n > maxWord {
			r.keyHash.Reset()
		}
		o.readWord()
	default:
		r.giveUp()
	}
}

// giveUp passes on the rest of the requests unread. Redis will most likely answer with an error and hang
// up, which costs the counts nothing, so it is left to the replies to show whether anything was missed.
func (r *requestState) giveUp() {
	r.resume()
	r.lost = true
}

func (o *observer) beginCommand() {
	r := &o.request
	const tlsHandshake, tlsData = 0x16, 0x17
	first := r.chunk[r.at]
	if first == tlsHandshake || first == tlsData {
		r.giveUp()
		return
	}
	r.command = command{spec: unknownCommand}
	r.index, r.inline, r.faults = 0, first != '*', o.Faults.inForce()
	r.keepsKeys = o.Keys != nil || len(r.faults.misses) > 0
	if len(r.faults.refusals) > 0 || o.scalesTTLs() && !r.inline {
		r.hold(maxHeldRequest)
	}
}

// readInline reads a command in the form that is typed by hand, and that some health checks send.
func (o *observer) readInline(line []byte) {
	r := &o.request
	words := bytes.Fields(line)
	if len(words) == 0 {
		r.release()
		return
	}
	if bytes.HasPrefix(words[len(words)-1], []byte("HTTP/")) { // "GET / HTTP/1.1" is no lookup
		r.giveUp()
		return
	}
	r.words = int64(len(words))
	for _, word := range words {
		word = bytes.Trim(word, `"'`)
		if !r.lost {
			o.takeWord(word[:min(len(word), maxWord)], int64(len(word)))
		}
	}
}

func (o *observer) readWord() {
	r := &o.request
	part := r.bulk.read(&r.cursor)
	isLongKey := r.bulk.size > maxWord && r.isKey()
	if isLongKey {
		_, _ = r.keyHash.Write(part) // it cannot fail
	}
	if r.bulk.left > 0 {
		return
	}
	word := r.bulk.start
	if isLongKey { // its start and a hash of the whole stand for it
		var sum [8]byte
		r.longKey = hex.AppendEncode(append(r.longKey[:0], word...), r.keyHash.Sum(sum[:0]))
		word = r.longKey
	}
	o.takeWord(word, r.bulk.size)
}

// takeWord is given the start of each word of a command, and its full size.
func (o *observer) takeWord(word []byte, size int64) {
	r := &o.request
	switch {
	case r.index == 0:
		o.takeName(word)
	case r.isKey():
		o.takeKey(word)
	default:
		o.takeArgument(word, size)
	}
	if o.scalesTTLs() && !r.inline && r.command.refusal == nil {
		o.scaleTTL()
	}
	r.index++
	if r.index == r.words {
		o.endCommand()
	}
	// What a fault has begun to drop must be read to its end first.
	if o.waiting.isFull() && r.mode != dropping && o.reply.mode != dropping {
		o.stopReading(reasonBacklog)
	}
}

func (o *observer) takeName(word []byte) {
	r, c := &o.request, &o.request.command
	r.name = appendUpper(r.name[:0], word)
	if spec, known := commandSpecs[string(r.name)]; known {
		c.spec = spec
	}
	r.arguments.begin(c, r.words)

	switch {
	case c.spec == unknownCommand && r.inline:
		r.purpose = max(r.purpose, usage.Uncertain)
	case c.spec.keys != firstKey && c.spec.keys != allKeys && !c.spec.has(flagUpkeep):
		r.purpose = usage.Work // for the others, it depends on the key
	}
	if !r.isHolding() {
		return
	}
	c.refusal = r.faults.refusalOf(c.spec, r.name)
	switch {
	case c.refusal != nil:
		r.drop()
	case r.inline || !o.scalesTTLs():
		r.release()
	}
}

func (o *observer) takeKey(key []byte) {
	r := &o.request
	if r.keepsKeys && !o.waiting.isFull() {
		o.waiting.pushKey(key, keyInfo{})
		r.command.keys++
	}
	if r.command.isLookup() {
		recordKey(o.Lookups, key)
	}
	r.askGates(key)
	if o.Usage != nil && r.purpose != usage.Work && !o.Usage.HasWork() {
		r.purpose = purposeOf(key)
	}
}

func (o *observer) endCommand() {
	r, c := &o.request, &o.request.command
	r.words = 0
	r.resume()
	if c.refusal != nil {
		r.insert([]byte(refusedCommand))
		c.refusal.record(c.spec, o.lastKey())
	}

	skipped := r.skipsReply
	r.skipsReply = false
	switch {
	case c.refusal != nil:
	case c.spec.verb == verbSync:
		r.lost, r.replicating = true, true
	case c.spec.verb == verbReset, r.arguments.replyMode == repliesOn:
		r.repliesOff = false
		skipped = skipped && c.spec.verb == verbReset
	case r.arguments.replyMode == repliesOff:
		r.repliesOff = true
	case r.arguments.replyMode == repliesSkip:
		r.skipsReply, skipped = !r.repliesOff, true
	}
	if skipped || r.repliesOff {
		c.options |= silent
	}
	c.sent = o.now
	o.waiting.commands.items = append(o.waiting.commands.items, *c)
}
