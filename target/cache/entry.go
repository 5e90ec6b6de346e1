package cache

import (
	"encoding/binary"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// An entry is a value in Redis. It says what form it has, so that values
// written before a mitigation was enabled can still be read after it.
type entry struct {
	form        form
	expires     time.Time     // to the millisecond
	rebuildTime time.Duration // how long the query that made it took, to the microsecond
	version     int64
	body        []byte
}

// A form is how an entry's body is to be read. Each but the first needs a decoder in the store.
type form byte

const (
	formPlain      form = 'p' // the product's page
	formNull       form = 'n' // no such product; see null_cache.go
	formCompressed form = 'c' // see big_values.go
	formSplit      form = 's'
)

// An encoded entry is its form, three big-endian integers at these offsets, and its body.
const (
	expiresOffset     = 1
	rebuildTimeOffset = expiresOffset + 8
	versionOffset     = rebuildTimeOffset + 8
	headerSize        = versionOffset + 8
)

func (e entry) marshal() []byte {
	value := append(make([]byte, 0, headerSize+len(e.body)), byte(e.form))
	for _, n := range [...]int64{e.expires.UnixMilli(), e.rebuildTime.Microseconds(), e.version} {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	return append(value, e.body...)
}

// unmarshalEntry returns errMiss for what is too short to be an entry.
func unmarshalEntry(value []byte) (entry, error) {
	if len(value) < headerSize {
		return entry{}, errMiss
	}
	number := func(offset int) int64 { return int64(binary.BigEndian.Uint64(value[offset:])) }
	return entry{
		form:        form(value[0]),
		expires:     time.UnixMilli(number(expiresOffset)),
		rebuildTime: time.Duration(number(rebuildTimeOffset)) * time.Microsecond,
		version:     number(versionOffset),
		body:        value[headerSize:],
	}, nil
}

func (e entry) expired() bool { return time.Now().After(e.expires) }

func (e entry) isProduct() bool { return e.form != formNull }

// answer is what a read that finds the entry returns.
func (e entry) answer(id catalog.ID) (catalog.Product, error) {
	if !e.isProduct() {
		return catalog.Product{}, catalog.ErrNotFound
	}
	return catalog.Product{ID: id, Version: e.version, Body: e.body}, nil
}
