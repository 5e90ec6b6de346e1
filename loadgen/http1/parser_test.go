package http1

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

const chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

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
		{chunkedHead + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\n\r\n", "abc", 200, false},
		{chunkedHead + "1\r\nd\r\n0\r\n\r\n", "d", 200, false},
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SampledFrom(samples), 1, 30).Draw(t, "replies")
		var stream []byte
		for _, s := range want {
			stream = append(stream, s.text...)
		}
		parsers := parserPool{maxBody: 5000}
		var p *parser
		for data := range slices.Chunk(stream, rapid.SampledFrom([]int{1, 7, 41, 1000, 1 << 20}).Draw(t, "size")) {
			for len(data) > 0 {
				if p == nil {
					p = parsers.get(want[0].head)
				}
				var err error
				data, err = p.feed(data)
				if err == nil && p.state != complete {
					continue
				}
				if err != nil || p.answer.Status != want[0].status || string(p.answer.Body) != want[0].body || p.closes {
					t.Fatalf("%q was read as %+v, %v", want[0].text, p, err)
				}
				parsers.put(p)
				p, want = nil, want[1:]
			}
		}
		if len(want) > 0 {
			t.Fatalf("%d replies were not read", len(want))
		}
	})
}

// readAll describes the replies in a stream that arrives so many bytes at a time, and then closes.
func readAll(stream []byte, size int) (replies []string, err error) {
	parsers := parserPool{maxBody: 1000}
	var p *parser
	for data := range slices.Chunk(stream, size) {
		for len(data) > 0 {
			if p == nil {
				p = parsers.get(false)
			}
			data, err = p.feed(data)
			if err != nil {
				return replies, err
			}
			if p.state != complete {
				continue
			}
			replies = append(replies, describe(p.answer, p.closes))
			if p.closes {
				return replies, nil
			}
			parsers.put(p)
			p = nil
		}
	}
	if p == nil {
		return replies, nil
	}
	if err := p.finish(); err != nil {
		return replies, err
	}
	return append(replies, describe(p.answer, p.closes)), nil
}

func describe(a endpoint.Answer, closes bool) string {
	return fmt.Sprintf("%d %q %q closes=%v", a.Status, bytes.TrimSpace(a.Encoding), a.Body, closes)
}

const okLine = "HTTP/1.1 200 OK\r\n"

// oddReplies are unusual but accepted, each with how it is read.
var oddReplies = map[string]string{
	"\r\nHTTP/1.1  200\r\ncontent-LENGTH :\t2 \r\n\r\nok":                          `200 "" "ok" closes=false`,
	"HTTP/1.1 200 OK\nA: é\tb\nContent-Length: 2\r\n\r\nok":                        `200 "" "ok" closes=false`,
	okLine + "A: b\r\n c\r\nContent-Length:\r\n 2\r\n\r\nok":                       `200 "" "ok" closes=false`,
	okLine + "A b: c\r\nContent-Length: 0\r\n\r\n":                                 `200 "" "" closes=true`,
	okLine + "Connection: a, Close\r\nConnection: b\r\nContent-Length: 0\r\n\r\n":  `200 "" "" closes=true`,
	okLine + "Content-Encoding: a\r\nContent-Encoding: br\r\n\r\nx":                `200 "br" "x" closes=true`,
	okLine + "Transfer-Encoding: Chunked\r\nContent-Length: 9\r\n\r\n0\r\n\r\n":    `200 "" "" closes=false`,
	chunkedHead + "A \r\n0123456789\r\n0\r\nSum: 1\r\n\r\n":                        `200 "" "0123456789" closes=false`,
	"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n":       `200 "" "" closes=false`,
	"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0":                       `200 "" "0" closes=true`,
	"HTTP/1.1 100 Continue\r\nContent-Encoding: br\r\n\r\nHTTP/1.1 204 No\r\n\r\n": `204 "" "" closes=false`,
	"HTTP/1.1 101 Switching Protocols\r\n\r\n":                                     `101 "" "" closes=false`,
}

func TestOddRepliesAreRead(t *testing.T) {
	for text, want := range oddReplies {
		for _, size := range []int{1, len(text)} {
			if got, err := readAll([]byte(text), size); err != nil || !slices.Equal(got, []string{want}) {
				t.Errorf("%q was read as %q, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestBadRepliesAreRefused(t *testing.T) {
	long := strings.Repeat("x", 1001)
	for want, texts := range map[error][]string{
		errNotHTTP: {
			"HTTP/1.1 20 OK\r\n", "HTTP/1.1 2000\r\n", "HTTP/1.1 000 OK\r\n", "HTTP/2 200 OK\r\n", "ICY 200 OK\r\n",
			okLine + "no colon\r\n", okLine + ": b\r\n", okLine + " A: b\r\n", okLine + "A(: b\r\n",
			okLine + "A: a long \x00 value\r\n", okLine + "A: a long \x7f value\r\n", okLine + "A: b\rc\r\n",
			okLine + "Content-Length: +2\r\n\r\n", okLine + "Content-Length:\r\n\r\n",
			okLine + "Content-Length: 99999999999999999999\r\n\r\n", okLine + "Content-Length: \u00a02\r\n\r\n",
			okLine + "Content-Length: 2\r\nContent-Length: 2\r\n\r\n",
			okLine + "Transfer-Encoding: gzip\r\n\r\n",
			chunkedHead + "x\r\n", chunkedHead + "-1\r\n", chunkedHead + "1\na", chunkedHead + "1\r\nab\r\n",
			chunkedHead + "1;a\rb\r\n",
			strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxInterimReplies+1),
		},
		errBareLF: {okLine + "A: b\r\n\n", okLine + "A: b\n\r\n"},
		errHeadTooLarge: {
			strings.Repeat("x", maxHead+1), okLine + strings.Repeat("A: b\r\n", maxHead/6),
			chunkedHead + "0\r\n" + strings.Repeat("A: b\r\n", maxHead/6+1),
		},
		endpoint.ErrBodyTooLarge: {
			okLine + "Content-Length: 1001\r\n\r\n", okLine + "\r\n" + long,
			chunkedHead + "1\r\na\r\n3e8\r\n", chunkedHead + "1\r\na\r\n7fffffffffffffff\r\n",
		},
		errCutShort: {okLine, okLine + "Content-Length: 2\r\n\r\no", chunkedHead + "1\r\na\r\n", chunkedHead + "0\r\n"},
	} {
		for _, text := range texts {
			for _, size := range []int{1, len(text)} {
				if got, err := readAll([]byte(text), size); !errors.Is(err, want) || len(got) > 0 {
					t.Errorf("%.80q was read as %q, %v; want %v", text, got, err, want)
				}
			}
		}
	}
}

func FuzzRepliesAreTheSameHoweverTheyArrive(f *testing.F) {
	f.Add([]byte(okReply))
	f.Add([]byte("HTTP/1.1 204 No Content\n\n\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\nConnection: keep-alive\r\n\r\n"))
	for text := range oddReplies {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		stream := slices.Repeat(text[:min(len(text), 500)], 3)
		whole, wholeErr := readAll(stream, len(stream)+1)
		cut, cutErr := readAll(stream, 1)
		if !slices.Equal(whole, cut) || !errors.Is(wholeErr, cutErr) {
			t.Errorf("read %q, %v at once, and %q, %v a byte at a time", whole, wholeErr, cut, cutErr)
		}
	})
}

// realisticReplies are as a service sends them: each has its own request ID, and a body of 500 to 700 bytes.
func realisticReplies(n int, chunked bool) (replies [][]byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range n {
		body := fmt.Sprintf(`{"in_stock": "ok", "text": "%s"}`, strings.Repeat("x", 470+rng.IntN(200)))
		framed := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
		if chunked {
			framed = fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		}
		replies = append(replies, fmt.Appendf(nil, okLine+
			"Server: nginx\r\n"+
			"Date: Mon, 04 Jan 2027 13:21:19 GMT\r\n"+
			"Content-Type: application/json\r\n"+
			"Connection: keep-alive\r\n"+
			"X-Request-Id: %016x%016x\r\n%s", rng.Uint64(), rng.Uint64(), framed))
	}
	return replies
}

func BenchmarkParseReply(b *testing.B) {
	for _, chunked := range []bool{false, true} {
		b.Run(fmt.Sprint("chunked=", chunked), func(b *testing.B) {
			replies, parsers := realisticReplies(1024, chunked), parserPool{maxBody: 1 << 20}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				p := parsers.get(false)
				if _, err := p.feed(replies[i%len(replies)]); err != nil || p.state != complete {
					b.Fatal(err)
				}
				parsers.put(p)
			}
		})
	}
}
