package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLine       = 1 << 20
	maxZstdWindow = 128 << 20 // the most that the zstd command accepts by default
	sampleBytes   = 256 << 10
	sampleLines   = 200
)

var errLongLine = errors.New("longer than 1 MiB")

// lines reads a file's text a line at a time.
type lines struct {
	file       *os.File
	compressed io.Closer // nil for a plain file
	text       *bufio.Reader
	end        byte
	number     int64    // of the line last read
	sample     []string // the first lines, which next has yet to return
}

func openLines(name string) (*lines, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	l := &lines{file: file, end: '\n'}
	if err := l.start(); err != nil {
		l.close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func (l *lines) start() error {
	plain, err := l.decompress()
	if err != nil {
		return err
	}
	l.text = bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), maxLine)
	head, err := l.text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	if !bytes.Contains(head, []byte{'\n'}) && bytes.Contains(head, []byte{'\r'}) {
		l.end = '\r'
	}
	l.sample = strings.SplitN(string(head), string(l.end), sampleLines+1)
	if cut := err == nil || len(l.sample) > sampleLines; cut {
		l.sample = l.sample[:len(l.sample)-1]
	}
	return nil
}

func (l *lines) decompress() (io.Reader, error) {
	raw := bufio.NewReaderSize(l.file, 64<<10)
	magic, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r, err := gzip.NewReader(raw)
		return r, damaged(err)
	case string(magic) == "\x28\xb5\x2f\xfd", string(magic) == "\x50\x2a\x4d\x18": // pzstd writes the second
		r, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		l.compressed = r.IOReadCloser()
		return r, nil
	}
	return raw, nil
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return err
}

// next returns a line with its ending, valid until the next call. A line that
// is too long is passed over with errLongLine.
func (l *lines) next() ([]byte, error) {
	line, err := l.text.ReadSlice(l.end)
	if err == nil {
		l.number++
		return line, nil
	}
	long := false
	for errors.Is(err, bufio.ErrBufferFull) {
		long = true
		_, err = l.text.ReadSlice(l.end)
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
		return nil, damaged(err)
	}
	l.number++
	if long {
		return nil, errLongLine
	}
	return line, nil
}

func (l *lines) close() error {
	if l.compressed != nil {
		l.compressed.Close()
	}
	return l.file.Close()
}
