package cache

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// BigValues keeps large values from holding up Redis's one thread and its
// link. Compressing sends fewer bytes; splitting sends as many, in commands
// short enough for others to pass between them.
//
// The race: parts are written one by one, so a reader could join halves of two versions. Each part
// therefore carries the version, and a value that cannot be made whole is a miss.
type BigValues struct {
	Above units.Size `yaml:"above" default:"10KB" min:"64B" max:"16MiB" doc:"Values larger than this are changed. It is also the size of a split value's parts."`
	Mode  string     `yaml:"mode" default:"compress" enum:"compress,split" doc:"Compress the value, or split it over several keys."`
}

func (b BigValues) configure(s *store) {
	s.decoders[formCompressed], s.decoders[formSplit] = decompress, s.join
	s.encode = func(id catalog.ID, e entry) (entry, []keyValue) {
		switch {
		case len(e.body) <= int(b.Above):
			return e, nil
		case b.Mode == "split":
			return s.split(id, e, int(b.Above))
		}
		e.form, e.body = formCompressed, s2.EncodeBetter(nil, e.body)
		return e, nil
	}
}

func (BigValues) prepare(*instance) installer { return nil }

func decompress(_ catalog.ID, e entry) (entry, error) {
	body, _ := s2.Decode(nil, e.body) // nil if it is corrupt
	return withPlainBody(e, body)
}

func (s *store) partKey(id catalog.ID, n int) string { return s.key("part", id, ":"+strconv.Itoa(n)) }

// split moves an entry's body to other keys, and leaves their number in its place.
func (s *store) split(id catalog.ID, e entry, size int) (entry, []keyValue) {
	var parts []keyValue
	for body := range slices.Chunk(e.body, size) {
		part := entry{form: formPlain, expires: e.expires, version: e.version, body: body}
		parts = append(parts, keyValue{key: s.partKey(id, len(parts)), value: part.marshal()})
	}
	e.form, e.body = formSplit, binary.AppendUvarint(nil, uint64(len(parts)))
	return e, parts
}

// join reads the parts of a split entry.
func (s *store) join(id catalog.ID, e entry) (entry, error) {
	var body []byte
	parts, _ := binary.Uvarint(e.body)
	for n := range int(parts) {
		part, err := s.getKey(s.partKey(id, n))
		if err != nil {
			return entry{}, err
		}
		if part.version != e.version {
			return entry{}, errMiss
		}
		body = append(body, part.body...)
	}
	return withPlainBody(e, body)
}

func withPlainBody(e entry, body []byte) (entry, error) {
	if body == nil {
		return entry{}, errMiss
	}
	e.form, e.body = formPlain, body
	return e, nil
}
