package endpoint

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
	brrr "github.com/molecule-man/go-brrr"
)

func encoded(t *testing.T, format string, text []byte) []byte {
	t.Helper()
	var (
		out bytes.Buffer
		w   io.WriteCloser
		err error
	)
	switch format {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zlib":
		w = zlib.NewWriter(&out)
	case "flate":
		w, err = flate.NewWriter(&out, flate.DefaultCompression)
	case "br":
		w, err = brrr.NewWriter(&out, 4)
	case "zstd":
		w, err = zstd.NewWriter(&out)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write(text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestDecodingBodies(t *testing.T) {
	text := bytes.Repeat([]byte("a kettle "), 100)
	for _, c := range []struct {
		header  string
		formats []string
	}{
		{"gzip", []string{"gzip"}},
		{"X-GZIP", []string{"gzip"}},
		{"deflate", []string{"zlib"}},
		{"deflate", []string{"flate"}},
		{"br", []string{"br"}},
		{"zstd", []string{"zstd"}},
		{"gzip, identity,br", []string{"gzip", "br"}},
	} {
		body, header := text, []byte(c.header)
		for _, format := range c.formats {
			body = encoded(t, format, body)
		}
		d := bodyDecoder{maxBody: len(text) - 1}
		if _, err := d.decode(body, header); !errors.Is(err, ErrBodyTooLarge) {
			t.Errorf("%v over max_body: %v", c, err)
		}
		d.maxBody++
		for _, damaged := range [][]byte{body[:len(body)/2], []byte("\xff\xff not compressed")} {
			if _, err := d.decode(damaged, header); !errors.Is(err, ErrUndecodable) {
				t.Errorf("%v as %q: %v", c, damaged, err)
			}
		}
		if got, err := d.decode(body, header); err != nil || !bytes.Equal(got, text) {
			t.Errorf("%v gave %q, %v", c, got, err)
		}
	}
	if _, err := (&bodyDecoder{maxBody: 1000}).decode(text, []byte("compress")); !errors.Is(err, ErrUndecodable) {
		t.Errorf("an unknown encoding: %v", err)
	}
}
