package resp

import (
	"bytes"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

// The most that is held back of a reply that may be rewritten. A longer one is passed on as it is.
const (
	maxHeldTopology = 4 << 20
	maxHeldMessage  = 4 << 10 // also of an error
)

// A replyState is where an observer is in the server's bytes.
type replyState struct {
	editor
	scanner scanner
	lost    bool // the rest is passed on unread

	// The reply that is being read.
	begun     bool
	isMessage bool // it may be a push or a Pub/Sub message
	message   message
	inExec    bool // its elements answer the queued commands
	found     bool // one of the fields that HMGET asked for is there

	hiding      *Miss // the fault that is dropping a value
	hiddenDepth int
}

// readReply reads one token, or as much of it as the chunk has.
func (o *observer) readReply() {
	r := &o.reply
	if r.scanner.beforeValue() {
		o.beginValue(r.chunk[r.at], len(r.scanner.open))
		if r.lost {
			return
		}
	}
	v := &r.scanner.value
	switch r.scanner.next(&r.cursor) {
	case malformed:
		o.abandonReplies(reasonNotRESP)
	case opened:
		if v.depth == 0 && !r.isMessage {
			o.openReply(v)
		}
	case closed:
		o.endValue(v)
	}
}

func (o *observer) abandonReplies(reason string) {
	o.reply.resume()
	o.stopReading(reason)
}

// answering returns the queue whose first command a value at this depth belongs to, and the value's depth
// within that command's answer. The queue may be empty.
func (o *observer) answering(depth int) (*queue, int) {
	if o.reply.inExec && depth > 0 {
		return &o.queued, depth - 1
	}
	return &o.waiting, depth
}

// beginValue is given a value's first byte, before which it must be decided whether to hold or drop it.
func (o *observer) beginValue(first byte, depth int) {
	r := &o.reply
	if depth == 0 {
		o.beginReply(first)
	}
	if r.lost || r.isMessage || r.hiding != nil || first == '|' || first == '>' || first == '.' {
		return
	}
	q, level := o.answering(depth)
	c := q.first()
	switch {
	case c == nil:
	case first == '-' || first == '!':
		if level == 0 && (c.refusal != nil || o.Addresses != nil) {
			r.hold(maxHeldMessage)
		}
	case level == 0 && c.has(stretched):
		r.hold(maxHeldMessage)
	case depth == 0 && c.spec.verb == verbTopology:
		if o.rewritesAddresses(c) || o.Usage != nil && c.subcommand == "NODES" {
			r.hold(maxHeldTopology)
		}
	case c.keys > 0 && first != '+': // a status is QUEUED, and no value
		o.hideIfMissed(q, level, depth)
	}
}

func (o *observer) beginReply(first byte) {
	r, c := &o.reply, o.waiting.first()
	const tlsAlert, tlsData = 0x15, 0x17
	switch {
	case c != nil && c.spec.verb == verbSync: // a dump follows, and then commands
		o.abandonReplies("")
	case first >= tlsAlert && first <= tlsData:
		o.abandonReplies(reasonTLS)
	case !startsReply(first):
		o.abandonReplies(reasonNotRESP)
	}
	r.begun = true
	expectsMessages := o.subscriptions.any() || c != nil && c.spec.verb == verbSubscribe
	r.isMessage = first == '>' || first == '*' && !o.resp3 && expectsMessages
	if r.isMessage && !r.lost {
		r.message = message{}
		if o.Addresses != nil {
			r.hold(maxHeldMessage)
		}
	}
}

// openReply is given the header of a reply that is an aggregate.
func (o *observer) openReply(header *value) {
	c := o.waiting.first()
	if c == nil {
		return
	}
	o.reply.inExec = c.spec.verb == verbExec
	switch {
	case o.Usage == nil || c.spec.verb != verbTopology:
	case c.spec.name == "SENTINEL":
		o.Usage.RecordSentinel()
	case c.spec.name == "CLUSTER" && (c.subcommand == "SLOTS" || c.subcommand == "SHARDS") && header.length > 1:
		o.Usage.RecordCluster()
	}
}

func (o *observer) endValue(v *value) {
	r := &o.reply
	if r.hiding != nil && v.depth == r.hiddenDepth {
		o.replaceHidden(v)
	}
	q, level := o.answering(v.depth)
	switch {
	case r.isMessage:
		o.readMessage(v)
	case v.depth == 0:
		o.endReply(v)
	case q.first() == nil:
	case level == 0:
		o.takeAnswer(q, v)
		q.pop()
		r.release()
	case level == 1:
		o.takeElement(q, v)
	}
	if v.depth == 0 {
		r.release()
		r.begun, r.inExec = false, false
		o.settleSilent()
	}
}

// endReply pairs a whole reply with the command that has waited longest.
func (o *observer) endReply(v *value) {
	c := o.waiting.first()
	switch {
	case o.monitoring && v.kind == '+' && len(v.text) > 0 && v.text[0] >= '0' && v.text[0] <= '9':
		return // a line from MONITOR, which begins with the time
	case c == nil && v.isError():
		return // as when Redis is full, or rejects what a client sent
	case c == nil:
		o.abandonReplies(reasonUnpaired)
		return
	case o.inMulti && v.is("QUEUED"):
		// Within EXEC's reply these answer with more or fewer elements than one.
		if c.spec.verb == verbSubscribe || c.spec.verb == verbMonitor {
			o.abandonReplies(reasonUnpaired)
			return
		}
		o.waiting.copyFirst(&o.queued)
	default:
		o.takeAnswer(&o.waiting, v)
	}
	o.completeFirst()
	if o.queued.isFull() {
		o.abandonReplies(reasonBacklog)
	}
}

// completeFirst counts the command that has waited longest as answered.
func (o *observer) completeFirst() {
	c, b := o.waiting.first(), &o.batch
	wait := o.now - max(c.sent, o.unblocked)
	last := len(b.Waits) - 1
	switch {
	case c.has(silent) || o.timedOut:
	case c.has(blocking):
		o.unblocked = o.now
	case last >= 0 && b.Waits[last].Duration == wait:
		b.Waits[last].Count++
	default:
		b.Waits = append(b.Waits, keystats.Wait{Duration: wait, Count: 1})
	}
	b.Commands++
	o.waiting.pop()
}

// settleSilent completes the commands that get no reply, once those before them have had theirs.
func (o *observer) settleSilent() {
	for c := o.waiting.first(); c != nil && c.has(silent) && !o.reply.begun; c = o.waiting.first() {
		o.takeSilence()
		o.completeFirst()
	}
}

func (o *observer) rewritesAddresses(c *command) bool {
	return o.Addresses != nil && namesAddresses(c.spec.name, c.subcommand)
}

// takeTopology is given the end of an answer that may name nodes.
func (o *observer) takeTopology(c *command) {
	r := &o.reply
	if !r.isHolding() {
		return
	}
	reply := r.cut()
	if o.Usage != nil && c.subcommand == "NODES" && bytes.Count(reply, []byte("master - ")) > 1 {
		o.Usage.RecordCluster()
	}
	if o.rewritesAddresses(c) {
		reply = rewriteReply(c.spec.name, c.subcommand, reply, o.Addresses)
	}
	r.insert(reply)
}

// takeError is given the end of an error that answers the first command of a queue.
func (o *observer) takeError(q *queue, v *value) {
	r, c := &o.reply, q.first()
	code, _, _ := bytes.Cut(v.text, []byte(" "))
	moved := string(code) == "MOVED"
	redirected := c.refusal == nil && (moved || string(code) == "ASK" || string(code) == "REDIRECT")
	if moved && o.Usage != nil {
		o.Usage.RecordRedirect()
	}
	switch {
	case !r.isHolding():
	case c.refusal != nil:
		r.cut()
		r.insert([]byte("-" + c.refusal.Error + "\r\n"))
	case redirected && o.Addresses != nil:
		r.insert(rewriteRedirect(r.cut(), o.Addresses))
	}
	if !redirected && c.isLookup() { // a redirected lookup is counted where it is answered
		for c.keys > 0 {
			o.emitLookup(q, keystats.Failure, 0)
		}
	}
	if c.spec.verb == verbExec && q == &o.waiting {
		if !redirected {
			o.failAll(&o.queued)
		}
		o.endTransaction()
	}
}
