package record

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/klauspost/compress/zlib"
)

// An HdrEncoder writes histograms in HdrHistogram's compressed V2 form, as its
// logs hold them. The library's own encoder builds a dense histogram and a new
// compressor for each, which takes longer than all the rest of a long report.
type HdrEncoder struct {
	counts     []byte
	compressed bytes.Buffer
	zlib       *zlib.Writer
}

// Encode returns h in base64.
func (e *HdrEncoder) Encode(h Histogram) string {
	const plainCookie, compressedCookie = 0x1c849313, 0x1c849314
	// Zigzag varints: a count, or minus the length of a run of empty buckets.
	e.counts = e.counts[:0]
	next := 0
	for index, count := range h.buckets {
		if index > next {
			e.counts = binary.AppendVarint(e.counts, int64(next-index))
		}
		e.counts = binary.AppendVarint(e.counts, count)
		next = index + 1
	}
	var header []byte
	for _, field := range []uint32{plainCookie, uint32(len(e.counts)), 0, digits} {
		header = binary.BigEndian.AppendUint32(header, field)
	}
	for _, field := range []uint64{1 << unitBits, uint64(Longest), math.Float64bits(1)} {
		header = binary.BigEndian.AppendUint64(header, field)
	}

	// None of this can fail: the level is valid, and the destination is memory.
	if e.zlib == nil {
		e.zlib, _ = zlib.NewWriterLevel(nil, zlib.HuffmanOnly)
	}
	e.compressed.Reset()
	e.zlib.Reset(&e.compressed)
	_, _ = e.zlib.Write(append(header, e.counts...))
	_ = e.zlib.Close()

	frame := binary.BigEndian.AppendUint32(nil, compressedCookie)
	frame = binary.BigEndian.AppendUint32(frame, uint32(e.compressed.Len()))
	return base64.StdEncoding.EncodeToString(append(frame, e.compressed.Bytes()...))
}
