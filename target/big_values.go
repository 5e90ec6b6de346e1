package target

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/cachedrill/cachedrill/units"
)

// BigValues keeps large values from holding up Redis's one thread and its
// link. Compressing sends fewer bytes; splitting sends as many, in commands
// short enough for others to pass between them.
type BigValues struct {
	Above units.Size `yaml:"above" default:"10KB" min:"64B" max:"16MiB" doc:"Values larger than this are changed. It is also the size of a split value's parts."`
	Mode  string     `yaml:"mode" default:"compress" enum:"compress,split" doc:"Compress the value, or split it over several keys."`
}

func (b *BigValues) shape(c *cache) {
	c.pack = func(id ID, e entry) (entry, []item) {
		switch {
		case len(e.body) <= int(b.Above):
			return e, nil
		case b.Mode == "split":
			return c.split(id, e, int(b.Above))
		}
		e.form, e.body = formCompressed, s2.EncodeBetter(nil, e.body)
		return e, nil
	}
}

func (c *cache) partKey(id ID, n int) string { return c.key("part", id) + ":" + strconv.Itoa(n) }

// split gives each part the version, because parts are written one by one and
// a reader could otherwise join halves of two versions.
func (c *cache) split(id ID, e entry, size int) (entry, []item) {
	var parts []item
	for body := range slices.Chunk(e.body, size) {
		part := entry{form: formPlain, expires: e.expires, version: e.version, body: body}
		parts = append(parts, item{key: c.partKey(id, len(parts)), value: part.encode()})
	}
	e.form, e.body = formSplit, binary.AppendUvarint(nil, uint64(len(parts)))
	return e, parts
}

// unpack makes an entry plain again. What cannot be made whole is a miss.
func (c *cache) unpack(id ID, e entry) (entry, error) {
	var body []byte
	switch e.form {
	case formCompressed:
		body, _ = s2.Decode(nil, e.body)
	case formSplit:
		parts, _ := binary.Uvarint(e.body)
		for n := range int(parts) {
			part, err := entryIn(c.redis.get(c.partKey(id, n)))
			if err != nil {
				return entry{}, err
			}
			if part.version != e.version {
				return entry{}, errMiss
			}
			body = append(body, part.body...)
		}
	}
	if body == nil {
		return entry{}, errMiss
	}
	e.form, e.body = formPlain, body
	return e, nil
}
