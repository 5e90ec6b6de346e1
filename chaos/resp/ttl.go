package resp

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A scaled TTL is sent in milliseconds. Every command and option that takes seconds has a twin for that:
// SETEX has PSETEX, EXPIREAT has PEXPIREAT, EX has PX. So the words that are held back are
//
//	SETEX key ttl | value          from the name to the TTL; so too the EXPIRE family
//	SET key value | EX ttl NX      the options, to the end, since NX may follow the TTL; so too GETEX
//	TTL key                        all of it
//
// and a value never is.

func (c *Config) scalesTTLs() bool { return c.TTLScale != 0 && c.TTLScale != 1 }

// scaleTTL is called after each word of a command. The command is being held from its start.
func (o *observer) scaleTTL() {
	r := &o.request
	switch r.command.spec.verb {
	case verbSetEx, verbExpire:
		if r.index == 2 {
			o.rewriteTTL(0)
		}
	case verbSet:
		o.scaleOptions(3)
	case verbGetEx:
		o.scaleOptions(2)
	case verbTTL:
		if r.index == 1 {
			o.askInMilliseconds()
		}
	default:
		r.release()
	}
}

// scaleOptions is given the index of the command's first option.
func (o *observer) scaleOptions(first int64) {
	r := &o.request
	switch {
	case r.index < first-1:
		r.release()
	case r.index == first-1:
		r.hold(maxHeldRequest)
	case r.index == r.words-1:
		o.rewriteTTL(first)
	}
}

// rewriteTTL scales the TTL among the held words, the first of which has that index in the command.
func (o *observer) rewriteTTL(first int64) {
	r, c := &o.request, &o.request.command
	if !r.isHolding() || c.ttl == 0 || c.ttl == maxTTL || !o.mayScale() {
		r.release()
		return
	}
	c.lifetime = max(fromMilliseconds(math.Round(float64(c.ttl.Milliseconds())*o.TTLScale)), time.Millisecond)
	number := c.lifetime.Milliseconds()
	flags := r.arguments.ttlFlags
	if flags&flagAbsolute != 0 {
		number += o.began.Add(o.now).UnixMilli()
	}
	var digits [20]byte
	r.rewriteWords(first, func(index int64, word []byte) []byte {
		switch {
		case index == r.arguments.ttlIndex:
			return strconv.AppendInt(digits[:0], number, 10)
		case flags&flagSeconds == 0:
			return word
		case index == 0:
			return append([]byte("P"), word...)
		case first > 0 && index == r.arguments.ttlIndex-1:
			return append([]byte("P"), word[1:]...)
		}
		return word
	})
	if o.ScaledTTLs != nil {
		o.ScaledTTLs.Count.Add(1)
		recordKey(o.ScaledTTLs.Usage, o.lastKey())
	}
}

// mayScale reports whether the command's key may be a cached value. A lock that expired early would let
// in the very herd that it keeps out, and a lock is taken by NX, so then it must be known to be none.
func (o *observer) mayScale() bool {
	c := &o.request.command
	use, known := record.UseCache, false
	if c.keys > 0 {
		use, known = o.useOf(o.lastKey())
	}
	if !known {
		return !c.has(ifAbsent)
	}
	return use == record.UseCache
}

// askInMilliseconds prepares TTL or PTTL for stretchTTL.
func (o *observer) askInMilliseconds() {
	r := &o.request
	if !r.isHolding() || !o.mayScale() {
		r.release()
		return
	}
	r.command.options |= stretched
	r.rewriteWords(0, func(index int64, word []byte) []byte {
		if index == 0 {
			return []byte("PTTL")
		}
		return word
	})
}

// stretchTTL turns the held answer to PTTL into what the service would have been told with no ttl_scale.
// Otherwise one that refreshes a key in its last minute would refresh it at every lookup.
func (o *observer) stretchTTL(c *command, answer *value) {
	r := &o.reply
	left, ok := parseInt(answer.text)
	if answer.kind != ':' || !ok || left < 0 || !r.isHolding() {
		return
	}
	unit := time.Millisecond
	if c.spec.has(flagSeconds) {
		unit = time.Second
	}
	unscaled := fromMilliseconds(float64(left) / o.TTLScale).Round(unit)
	r.cut()
	r.insert([]byte(":" + strconv.FormatInt(int64(unscaled/unit), 10) + "\r\n"))
}

// rewriteWords replaces each of the held words, which have been read once and so are well formed.
func (r *requestState) rewriteWords(index int64, replace func(index int64, word []byte) []byte) {
	held := r.cut()
	for len(held) > 0 {
		line, rest, _ := bytes.Cut(held, []byte("\n"))
		if line[0] == '*' {
			r.insert(held[:len(line)+1])
			held = rest
			continue
		}
		size, _ := parseInt(bytes.TrimSuffix(line[1:], []byte("\r")))
		word := replace(index, rest[:size])
		r.out = strconv.AppendInt(append(r.out, '$'), int64(len(word)), 10)
		r.out = append(append(append(r.out, "\r\n"...), word...), "\r\n"...)
		held = rest[size+2:]
		index++
	}
}
