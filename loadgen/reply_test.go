package loadgen

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRepliesSurviveAnyCuttingOfTheBytes(t *testing.T) {
	type sample struct {
		text, body string
		status     int
		head       bool
	}
	long := strings.Repeat("x", 5000)
	samples := []sample{
		{okReply, "ok", 200, false},
		{strings.TrimSuffix(okReply, "ok") + "no", "no", 200, false},
		{strings.TrimSuffix(okReply, "ok"), "", 200, true},
		{"HTTP/1.1 404 Not Found\r\ncontent-length: 5000\r\n\r\n" + long, long, 404, false},
		{"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + okReply, "ok", 200, false},
		{"HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\n\r\n", "", 304, false},
		{"HTTP/1.1 204 No Content\r\n\r\n", "", 204, false},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\n\r\n", "abc", 200, false},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nd\r\n0\r\n\r\n", "d", 200, false},
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SampledFrom(samples), 1, 30).Draw(t, "replies")
		var stream []byte
		for _, s := range want {
			stream = append(stream, s.text...)
		}
		reader := replyReader{maxBody: 5000}
		defer reader.close()
		var held *parser
		for data := range slices.Chunk(stream, rapid.SampledFrom([]int{1, 7, 41, 1000, 1 << 20}).Draw(t, "size")) {
			for len(data) > 0 {
				r, rest, err := reader.read(&held, data, want[0].head)
				if data = rest; held != nil {
					continue
				}
				if err != nil || r.status != want[0].status || string(r.body) != want[0].body || r.last {
					t.Fatalf("%q was read as %+v, %v", want[0].text, r, err)
				}
				want = want[1:]
			}
		}
		if len(want) > 0 {
			t.Fatalf("%d replies were not read", len(want))
		}
	})
}

// readAll describes the replies in a stream that arrives so many bytes at a time.
func readAll(stream []byte, size int) (replies []string) {
	reader := replyReader{maxBody: 1000}
	defer reader.close()
	var held *parser
	defer func() {
		if held != nil {
			held.stop()
		}
	}()
	for data := range slices.Chunk(stream, size) {
		for len(data) > 0 {
			r, rest, err := reader.read(&held, data, false)
			if err != nil {
				return replies
			}
			if data = rest; held == nil {
				replies = append(replies, fmt.Sprintf("%d %q %v", r.status, r.body, r.last))
			}
			if r.last {
				return replies
			}
		}
	}
	return replies
}

// Whole, a repeated head is recalled; a byte at a time, each is parsed.
func FuzzRepliesAreTheSameHoweverTheyArrive(f *testing.F) {
	f.Add([]byte(okReply))
	f.Add([]byte("HTTP/1.1 204 No Content\n\n\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\nConnection: keep-alive\r\n\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		stream := slices.Repeat(text[:min(len(text), 500)], 3)
		whole, cut := readAll(stream, len(stream)+1), readAll(stream, 1)
		if bytes.Count(stream, []byte("\n")) > bytes.Count(stream, []byte("\r\n")) {
			whole = whole[:min(len(whole), len(cut))] // a bare line feed is forgiven only if a CRLF is in sight
		}
		if !slices.Equal(whole, cut) {
			t.Errorf("read %q at once, and %q a byte at a time", whole, cut)
		}
	})
}
