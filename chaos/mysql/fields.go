package mysql

// fields reads a payload from its start. Past its end, it gives zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) skip(n uint64) { f.bytes(n) }

// fixed reads a little-endian integer of so many bytes.
func (f *fields) fixed(size uint64) (value uint64) {
	for i, b := range f.bytes(size) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// lengthEncoded reads an integer whose first byte is either its value or a sign of its size.
func (f *fields) lengthEncoded() uint64 {
	switch first := f.fixed(1); first {
	case 0xfc:
		return f.fixed(2)
	case 0xfd:
		return f.fixed(3)
	case 0xfe:
		return f.fixed(8)
	default:
		return first
	}
}

// parameterTypes reads what precedes the values of count parameters, which have names if the
// client may send query attributes. A client may leave the types out if they have not changed.
func (f *fields) parameterTypes(count uint64, named bool) (nulls, types []byte) {
	if count == 0 {
		return nil, nil
	}
	nulls = f.bytes((count-1)/8 + 1)
	if typesFollow := f.fixed(1) == 1; !typesFollow {
		return nulls, nil
	}
	for i := uint64(0); i < count && !f.short; i++ {
		types = append(types, byte(f.fixed(2))) // the second byte is the sign
		if named {
			f.skip(f.lengthEncoded())
		}
	}
	return nulls, types
}

// valueSizes holds the types of the binary protocol whose values do not start with their length.
var valueSizes = map[byte]uint64{
	0x01: 1, // TINY
	0x02: 2, // SHORT
	0x03: 4, // LONG
	0x04: 4, // FLOAT
	0x05: 8, // DOUBLE
	0x06: 0, // NULL
	0x08: 8, // LONGLONG
	0x09: 4, // INT24
	0x0d: 2, // YEAR
}

// skipAttributes passes the query attributes that precede the text of a COM_QUERY.
func (f *fields) skipAttributes() {
	count := f.lengthEncoded()
	f.lengthEncoded() // how many sets of them, which is 1
	nulls, types := f.parameterTypes(count, true)
	for i, valueType := range types {
		if isNull := nulls[i/8]&(1<<(i%8)) != 0; isNull {
			continue
		}
		size, isFixed := valueSizes[valueType]
		if !isFixed {
			size = f.lengthEncoded()
		}
		f.skip(size)
	}
}
