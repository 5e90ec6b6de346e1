package endpoint

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
)

// maxZstdWindow is the most that HTTP allows a server to use (RFC 9659).
const maxZstdWindow = 8 << 20

// The errors of an answer's body. Their text is the reason that a result shows.
var (
	ErrBodyTooLarge = errors.New("body over max_body")
	ErrUndecodable  = errors.New("body could not be decoded")
)

// A bodyDecoder undoes a Content-Encoding. It makes each decompressor when it is
// first needed, and then reuses it and its buffers.
type bodyDecoder struct {
	maxBody int

	input   bytes.Reader
	limited io.LimitedReader
	outputs [2]bytes.Buffer // used alternately, for a body that was encoded more than once

	gzip   gzip.Reader
	zlib   io.ReadCloser
	flate  io.ReadCloser
	brotli *brotli.Reader
	zstd   *zstd.Decoder
}

// decode returns the body as the service wrote it. The slice is valid until the next call.
func (d *bodyDecoder) decode(body, encodings []byte) ([]byte, error) {
	// The header lists encodings in the order that they were applied.
	for layer := 0; len(encodings) > 0 && len(body) > 0; {
		comma := bytes.LastIndexByte(encodings, ',')
		encoding := bytes.TrimSpace(encodings[comma+1:])
		encodings = encodings[:max(comma, 0)]
		if len(encoding) == 0 || isNamed(encoding, "identity") {
			continue
		}
		output := &d.outputs[layer%len(d.outputs)]
		if err := d.decodeOnce(output, body, encoding); err != nil {
			return nil, err
		}
		body = output.Bytes()
		layer++
	}
	return body, nil
}

func (d *bodyDecoder) decodeOnce(output *bytes.Buffer, body, encoding []byte) error {
	decompressor, err := d.open(body, encoding)
	if err != nil {
		return ErrUndecodable
	}
	output.Reset()
	d.limited = io.LimitedReader{R: decompressor, N: int64(d.maxBody) + 1}
	if _, err := output.ReadFrom(&d.limited); err != nil {
		return ErrUndecodable
	}
	if output.Len() > d.maxBody {
		return ErrBodyTooLarge
	}
	return nil
}

// open returns a reader of the decoded body.
func (d *bodyDecoder) open(body, encoding []byte) (io.Reader, error) {
	d.input.Reset(body)
	switch {
	case isNamed(encoding, "gzip"), isNamed(encoding, "x-gzip"):
		return &d.gzip, d.gzip.Reset(&d.input)
	case isNamed(encoding, "deflate") && hasZlibHeader(body):
		return d.openZlib()
	case isNamed(encoding, "deflate"): // some servers leave the zlib wrapper out, and browsers accept that
		if d.flate == nil {
			d.flate = flate.NewReader(nil)
		}
		return d.flate, d.flate.(flate.Resetter).Reset(&d.input, nil)
	case isNamed(encoding, "br"):
		if d.brotli == nil {
			d.brotli = brotli.NewReader(nil)
		}
		d.brotli.Reset(&d.input)
		return d.brotli, nil
	case isNamed(encoding, "zstd"):
		return d.openZstd()
	}
	return nil, ErrUndecodable
}

func (d *bodyDecoder) openZlib() (io.Reader, error) {
	if d.zlib != nil {
		return d.zlib, d.zlib.(zlib.Resetter).Reset(&d.input, nil)
	}
	var err error
	d.zlib, err = zlib.NewReader(&d.input)
	return d.zlib, err
}

func (d *bodyDecoder) openZstd() (io.Reader, error) {
	if d.zstd != nil {
		return d.zstd, d.zstd.Reset(&d.input)
	}
	// With a concurrency of 1 it starts no goroutine, and so need not be closed.
	var err error
	d.zstd, err = zstd.NewReader(&d.input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return d.zstd, err
}

func isNamed(encoding []byte, name string) bool { return bytes.EqualFold(encoding, []byte(name)) }

// hasZlibHeader checks the method and the header's own checksum (RFC 1950, section 2.2).
func hasZlibHeader(body []byte) bool {
	return len(body) >= 2 && body[0]&0x0f == 8 && (int(body[0])<<8|int(body[1]))%31 == 0
}
