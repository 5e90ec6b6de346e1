package http1

import (
	"strconv"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

// A stream is an endpoint, with its requests laid out as HTTP/1.1.
type stream struct {
	*endpoint.Endpoint
	pool *pool
	head endpoint.Text // from after the method to the last of the template's headers
	body []byte        // reused
}

func newStream(e *endpoint.Endpoint, p *pool) *stream {
	head := endpoint.Text{}.WithLiteral(" ").WithText(e.Target).WithLiteral(" HTTP/1.1\r\n")
	for _, header := range e.Headers {
		head = head.WithLiteral(header.Name + ": ").WithText(header.Value).WithLiteral("\r\n")
	}
	return &stream{Endpoint: e, pool: p, head: head}
}

// appendRequest appends a whole request to b.
func (s *stream) appendRequest(b []byte, r *loadgen.Request, method string) []byte {
	b = append(b, method...)
	b = s.head.Append(b, r)
	s.body = s.Body(r).Append(s.body[:0], r)
	if len(s.body) > 0 || endpoint.ExpectsBody(method) {
		b = append(b, "Content-Length: "...)
		b = strconv.AppendInt(b, int64(len(s.body)), 10)
		b = append(b, "\r\n"...)
	}
	b = append(b, "\r\n"...)
	return append(b, s.body...)
}
