package resp

import (
	"github.com/cespare/xxhash/v2"

	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

// A Miss makes the lookups of some keys find nothing. The command reaches Redis as it is, and
// the value is dropped from the reply.
type Miss struct {
	Share   float64 // of keys, from 0 to 1
	Pattern string  // that they must match, with * and ?; empty matches all
	Seed    uint64
	Covers  func(key []byte) bool // if set, it chooses the keys in place of the three above
	Altered *usage.Tracker        // if set, is told of each value that was there and was hidden
	// Spares, if set, has the last word on a key that is about to be hidden. The reply waits for it.
	Spares func(database int, key []byte) bool
}

func (m *Miss) covers(key []byte) bool {
	if m.Covers != nil {
		return m.Covers(key)
	}
	return isChosen(xxhash.Sum64(key), m.Seed, m.Share) && (m.Pattern == "" || matches(m.Pattern, key))
}

// hideIfMissed starts to drop the value that begins here, if it answers a lookup that a fault covers.
// The value is at some level within the answer to the queue's first command, and some depth within the reply.
func (o *observer) hideIfMissed(q *queue, level, depth int) {
	misses := o.Faults.inForce().misses
	if len(misses) == 0 || level != levelOfValues(q.first()) {
		return
	}
	key := q.firstKey()
	for _, m := range misses {
		if m.covers(key) && o.mayBeCached(key) && (m.Spares == nil || !m.Spares(o.database, key)) {
			o.reply.hiding, o.reply.hiddenDepth = m, depth
			o.reply.drop()
			return
		}
	}
}

// levelOfValues says where a lookup's answer has its values. It is -1 for the commands that are left
// alone, among them GETDEL and GETSET: those take something over, which would be lost for good.
//
// An EXISTS of one key is denied too, or a service that asks before it reads would find a key with no value.
func levelOfValues(c *command) int {
	switch c.spec.verb {
	case verbExists:
		if c.keys == 1 {
			return 0
		}
	case verbGet, verbGetEx, verbGetAll:
		return 0
	case verbGetEach, verbGetFields:
		return 1
	}
	return -1
}

// mayBeCached is false for a key that is known to be a lock, a session or the like.
func (o *observer) mayBeCached(key []byte) bool {
	use, known := o.useOf(key)
	return !known || use == record.UseCache
}

func (o *observer) useOf(key []byte) (use record.KeyUse, known bool) {
	if o.Keys == nil {
		return "", false
	}
	return o.Keys.Use(key)
}

// replaceHidden is given the end of the dropped value. It sends what Redis does for a key that is
// not there, and changes v to match, so that the lookup is counted as the service saw it.
func (o *observer) replaceHidden(v *value) {
	r := &o.reply
	isAggregate := v.kind == '*' || v.kind == '%' || v.kind == '~'
	isCount := v.kind == ':'
	wasThere := isAggregate && v.length > 0 || !isAggregate && !v.null && (!isCount || string(v.text) != "0")
	if wasThere {
		q, _ := o.answering(v.depth)
		recordKey(r.hiding.Altered, q.firstKey())
	}
	r.hiding = nil
	r.resume()
	switch {
	case isAggregate && !v.null, isCount:
		r.insert([]byte{v.kind, '0', '\r', '\n'})
	case o.resp3:
		r.insert([]byte("_\r\n"))
	default:
		r.insert([]byte("$-1\r\n"))
	}
	*v = value{kind: v.kind, depth: v.depth, null: true}
}

// matches reports whether a key fits a pattern in which * stands for any bytes, and ? for any one.
// Unlike in path.Match, a slash is a byte like any other.
func matches(pattern string, key []byte) bool {
	p, k := 0, 0
	star, starEnd := -1, 0 // the last * passed, and where in the key its match ends for now
	for k < len(key) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, starEnd = p, k
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == key[k]):
			p++
			k++
		case star >= 0:
			starEnd++
			p, k = star+1, starEnd
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}
