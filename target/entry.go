package target

import (
	"encoding/binary"
	"time"
)

// An entry is a value in Redis. It says what form it has, so that values
// written before a mitigation was enabled can be read after it, and the reverse.
type entry struct {
	form    form
	expires time.Time     // to the millisecond
	cost    time.Duration // of the rebuild that made it, to the microsecond
	version int64
	body    []byte
}

type form byte

const (
	formPlain      form = 'p'
	formNull       form = 'n' // no such product
	formCompressed form = 'c'
	formSplit      form = 's' // the body is the number of parts, which are other keys
)

// An entry's header is its form and three big-endian integers.
const (
	expiresAt  = 1
	costAt     = expiresAt + 8
	versionAt  = costAt + 8
	headerSize = versionAt + 8
)

func (e entry) encode() []byte {
	value := append(make([]byte, 0, headerSize+len(e.body)), byte(e.form))
	for _, n := range [...]int64{e.expires.UnixMilli(), e.cost.Microseconds(), e.version} {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	return append(value, e.body...)
}

func decodeEntry(value []byte) (e entry, ok bool) {
	if len(value) < headerSize {
		return entry{}, false
	}
	number := func(at int) int64 { return int64(binary.BigEndian.Uint64(value[at:])) }
	return entry{
		form:    form(value[0]),
		expires: time.UnixMilli(number(expiresAt)),
		cost:    time.Duration(number(costAt)) * time.Microsecond,
		version: number(versionAt),
		body:    value[headerSize:],
	}, true
}

func (e entry) expired() bool { return time.Now().After(e.expires) }

func (e entry) answer(id ID) (Product, error) {
	if e.form == formNull {
		return Product{}, ErrNotFound
	}
	return Product{ID: id, Version: e.version, Body: e.body}, nil
}
