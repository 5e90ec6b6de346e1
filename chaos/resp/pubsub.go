package resp

// SUBSCRIBE and its relatives are answered by one confirmation for each channel. In RESP2 those and the
// messages are arrays like any other, and can be told from replies only by knowing that the connection
// is subscribed. So the subscriptions are counted, from the total that each confirmation ends with.

// subscriptions counts those of a connection.
type subscriptions struct{ channels, patterns, shardChannels int64 }

func (s *subscriptions) any() bool { return *s != subscriptions{} }

// confirm takes a confirmation's total, and returns how many are left of the kind that the command is about.
func (s *subscriptions) confirm(command string, total int64) (left int64) {
	switch command {
	case "SUBSCRIBE", "UNSUBSCRIBE":
		s.channels = total - s.patterns
		return s.channels
	case "PSUBSCRIBE", "PUNSUBSCRIBE":
		s.patterns = total - s.channels
		return s.patterns
	}
	s.shardChannels = total // these have a total of their own
	return total
}

// A message is what has been read of a push, or of an array on a subscribed connection.
type message struct {
	elements int
	confirms *commandSpec // nil unless it is a confirmation
	isPong   bool         // it is how RESP2 answers PING while subscribed
	total    int64
}

// readMessage is given the end of a message, and before that of each value in it.
func (o *observer) readMessage(v *value) {
	m := &o.reply.message
	switch {
	case v.depth == 0:
		o.endMessage()
	case v.depth > 1:
	case m.elements == 0:
		m.elements++
		var buffer [maxName]byte
		kind := appendUpper(buffer[:0], v.text)
		m.isPong = string(kind) == "PONG"
		if spec := commandSpecs[string(kind)]; spec != nil && spec.verb == verbSubscribe {
			m.confirms = spec
		}
	case m.confirms != nil:
		m.total, _ = parseInt(v.text)
	}
}

func (o *observer) endMessage() {
	r, m := &o.reply, &o.reply.message
	if r.isHolding() && (o.MayBeSentinel == nil || o.MayBeSentinel()) {
		r.insert(rewriteMessage(r.cut(), o.Addresses))
	}
	c := o.waiting.first()
	if m.isPong && c != nil {
		o.completeFirst()
	}
	if m.confirms == nil {
		return
	}
	left := o.subscriptions.confirm(m.confirms.name, m.total)
	if c == nil || c.spec != m.confirms { // a Cluster unsubscribes clients from a slot that moves
		return
	}
	c.number--
	if c.number == 0 || c.has(everything) && left == 0 {
		o.completeFirst()
	}
}
