package resp

import "github.com/cachedrill/cachedrill/chaos/keystats"

// takeAnswer is given the end of the answer to the first command of a queue, and reports what it did.
func (o *observer) takeAnswer(q *queue, v *value) {
	c := q.first()
	switch {
	case v.isError():
		o.takeError(q, v)
	case c.keys > 0:
		o.emitEvents(q, v)
	default:
		o.changeState(q, v)
	}
	if c.has(stretched) {
		o.stretchTTL(c, v)
	}
	o.reply.found = false
}

// changeState follows a command that has succeeded, if it is one that changes the connection.
func (o *observer) changeState(q *queue, v *value) {
	c := q.first()
	switch c.spec.verb {
	case verbSelect:
		o.database = int(c.number)
	case verbHello:
		o.resp3 = v.kind == '%'
	case verbMonitor:
		o.monitoring = true
	case verbTopology:
		o.takeTopology(c)
	}
	if q == &o.queued {
		return
	}
	switch c.spec.verb {
	case verbMulti:
		o.inMulti = true
	case verbExec, verbDiscard:
		o.endTransaction()
	case verbReset:
		o.endTransaction()
		o.database, o.resp3, o.monitoring, o.subscriptions = 0, false, false, subscriptions{}
	}
}

// endTransaction forgets the commands that EXEC did not answer, as after WATCH saw a change. They never ran.
func (o *observer) endTransaction() {
	o.inMulti = false
	o.queued.clear()
}

// takeElement is given the end of each element of an answer that is an aggregate.
func (o *observer) takeElement(q *queue, v *value) {
	c := q.first()
	switch {
	case c.spec.verb == verbGetFields:
		o.reply.found = o.reply.found || !v.null
	case c.spec.verb != verbGetEach || c.keys == 0:
	case v.isError(): // from a proxy such as twemproxy, for a shard that is down
		o.emitLookup(q, keystats.Failure, 0)
	default:
		o.emitLookup(q, hitIf(!v.null), v.size)
	}
}

func hitIf(found bool) keystats.Op {
	if found {
		return keystats.Hit
	}
	return keystats.Miss
}

// emitLookup reports the lookup of the first command's next key, and removes the key.
func (o *observer) emitLookup(q *queue, op keystats.Op, size int64) {
	o.reportLookup(q, op, size)
	q.popKey()
}

func (o *observer) reportLookup(q *queue, op keystats.Op, size int64) {
	if !q.first().has(givenUp) {
		if op != keystats.Hit {
			size = 0 // it may be that of a value which a fault hid
		}
		ofField := q.first().spec.has(flagOfField)
		o.emit(keystats.Event{Op: op, Key: q.firstKey(), OfField: ofField, Fields: q.first().fields, Size: size})
	}
}

func (o *observer) emit(event keystats.Event) {
	event.Database = o.database
	o.batch.Events = append(o.batch.Events, event)
}

// emitEvents is given an answer that is no error, to a command that has keys.
func (o *observer) emitEvents(q *queue, v *value) {
	c := q.first()
	isZero := v.kind == ':' && string(v.text) == "0"
	switch c.spec.verb {
	case verbGet:
		o.emitLookup(q, hitIf(!v.null), v.size)
	case verbGetFields:
		o.emitLookup(q, hitIf(o.reply.found), v.size)
	case verbGetAll:
		o.emitLookup(q, hitIf(v.length > 0), v.size)
	case verbGetEx, verbGetDel:
		o.reportLookup(q, hitIf(!v.null), v.size)
		if !v.null && (c.spec.verb == verbGetDel || c.has(hasDeadline)) {
			o.emitChanges(q, true)
		}
	case verbSet, verbGetSet:
		if !c.isLookup() {
			o.emitChanges(q, !v.null)
			return
		}
		// The answer is the old value, from which it follows whether the new one was stored.
		o.reportLookup(q, hitIf(!v.null), v.size)
		prevented := c.has(ifAbsent) && !v.null || c.has(conditional) && v.null
		o.emitChanges(q, !prevented)
	case verbSetNX, verbSetEachNX, verbExpire:
		o.emitChanges(q, !isZero)
	default:
		o.emitChanges(q, !v.null)
	}
}

// takeSilence reports a command that got no reply. It is taken to have worked, unless it had a condition.
func (o *observer) takeSilence() {
	c := o.waiting.first()
	switch {
	case c.refusal != nil:
	case c.keys == 0:
		o.changeState(&o.waiting, &value{})
	case c.isLookup() || c.has(ifAbsent|conditional):
		o.emitEach(&o.waiting, keystats.Touch)
	default:
		o.emitChanges(&o.waiting, true)
	}
}

// emitChanges reports what the first command did to each of its keys.
func (o *observer) emitChanges(q *queue, tookEffect bool) {
	o.emitEach(q, q.first().change(tookEffect))
}

func (o *observer) emitEach(q *queue, op keystats.Op) {
	c := q.first()
	for c.keys > 0 {
		name, key := q.popKey()
		event := keystats.Event{Op: op, Key: name, ByScript: c.spec.keys == countedKeys && c.spec.has(flagWrites)}
		if op == keystats.Write || op == keystats.Add || op == keystats.AddFailed || op == keystats.SetTTL {
			event.Size, event.ValueHash, event.TTL, event.Lifetime = key.valueSize, key.valueHash, c.ttl, c.lifetime
		}
		o.emit(event)
	}
}

// change names what a command does to a key, beyond looking it up.
func (c *command) change(tookEffect bool) keystats.Op {
	switch {
	case c.has(ifAbsent) && tookEffect:
		return keystats.Add
	case c.has(ifAbsent):
		return keystats.AddFailed
	case !tookEffect:
		return keystats.Touch
	case c.has(keepsTTL): // as a write, it would seem to have set no TTL
		return keystats.Touch
	case c.has(hasDeadline) && c.ttl == 0:
		return keystats.Delete
	}
	switch c.spec.verb {
	case verbSet, verbGetSet, verbSetEx, verbSetEach, verbSetFields:
		return keystats.Write
	case verbExpire, verbGetEx:
		return keystats.SetTTL
	case verbDelete, verbGetDel:
		return keystats.Delete
	case verbIncrement:
		return keystats.Increment
	}
	return keystats.Touch
}
