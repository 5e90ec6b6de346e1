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
	maxLineBytes  = 1 << 20
	maxZstdWindow = 128 << 20 // the most that the zstd command accepts by default
	sampleBytes   = 256 << 10
	sampleLines   = 200

	gzipMagic  = "\x1f\x8b"
	zstdMagic  = "\x28\xb5\x2f\xfd"
	pzstdMagic = "\x50\x2a\x4d\x18" // a skippable frame, with which pzstd starts
)

var errLongLine = errors.New("longer than 1 MiB")

// A lineReader reads a file's text a line at a time.
type lineReader struct {
	file   *os.File
	text   *bufio.Reader
	end    byte     // of a line: \n, or \r in a file that has only those
	number int64    // of the line last read
	sample []string // the first lines, which next has yet to return
}

func openLines(name string) (*lineReader, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	l := &lineReader{file: file, end: '\n'}
	if err := l.start(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func (l *lineReader) start() error {
	plain, err := l.decompress()
	if err != nil {
		return err
	}
	l.text = bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), maxLineBytes)
	head, err := l.text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return explainTruncation(err)
	}
	if !bytes.Contains(head, []byte{'\n'}) && bytes.Contains(head, []byte{'\r'}) {
		l.end = '\r'
	}
	l.sample = strings.SplitN(string(head), string(l.end), sampleLines+1)
	if truncated := err == nil || len(l.sample) > sampleLines; truncated {
		l.sample = l.sample[:len(l.sample)-1] // the last piece is not one whole line
	}
	return nil
}

func (l *lineReader) decompress() (io.Reader, error) {
	raw := bufio.NewReaderSize(l.file, 64<<10)
	magic, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(magic, []byte(gzipMagic)):
		r, err := gzip.NewReader(raw)
		return r, explainTruncation(err)
	case string(magic) == zstdMagic, string(magic) == pzstdMagic:
		// With a concurrency of 1 it starts no goroutine, and so need not be closed.
		return zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return raw, nil
}

func explainTruncation(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return err
}

// next returns a line with its ending, valid until the next call. A line that
// is too long is passed over with errLongLine.
func (l *lineReader) next() ([]byte, error) {
	line, err := l.text.ReadSlice(l.end)
	long := false
	for errors.Is(err, bufio.ErrBufferFull) {
		long = true
		_, err = l.text.ReadSlice(l.end)
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
		return nil, explainTruncation(err)
	}
	l.number++
	if long {
		return nil, errLongLine
	}
	return line, nil
}
