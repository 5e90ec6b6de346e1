package target

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"
)

const (
	jsonHeader   = "Content-Type: application/json\r\n"
	notFoundBody = `{"error":"no such product"}`
	// The cause is left out: it may name the servers behind this one.
	unavailableBody = `{"error":"unavailable"}`
)

func errorBody(message string) []byte { return []byte(`{"error":` + strconv.Quote(message) + `}`) }

// appendTo appends the exchange's reply.
func (x *exchange) appendTo(out []byte) []byte {
	switch {
	case x.raw != nil:
		return append(out, x.raw...)
	case x.err == nil:
		return x.appendReply(out, http.StatusOK, jsonHeader, x.product.Body)
	case errors.Is(x.err, ErrNotFound):
		return x.appendReply(out, http.StatusNotFound, jsonHeader, []byte(notFoundBody))
	case errors.Is(x.err, ErrInvalidID):
		return x.appendReply(out, http.StatusBadRequest, jsonHeader, errorBody(x.err.Error()))
	}
	return x.appendReply(out, http.StatusServiceUnavailable, jsonHeader, []byte(unavailableBody))
}

func (x *exchange) appendReply(out []byte, status int, header string, body []byte) []byte {
	out = strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(status), 10)
	out = append(append(append(out, ' '), http.StatusText(status)...), "\r\n"...)
	out = strconv.AppendInt(append(append(out, header...), "Content-Length: "...), int64(len(body)), 10)
	if x.last {
		out = append(out, "\r\nConnection: close"...)
	}
	out = append(out, "\r\n\r\n"...)
	if x.head {
		return out
	}
	return append(out, body...)
}

// handle answers with a net/http handler on the connection's reading goroutine,
// not a worker, so that metrics and admin calls work while the workers are full.
func (x *exchange) handle(ctx context.Context, h http.Handler, from *fasthttp.Request) {
	x.conn.submit()
	r, err := http.NewRequestWithContext(ctx, string(from.Header.Method()), string(from.Header.RequestURI()), bytes.NewReader(from.Body()))
	if err != nil {
		x.refuse(err)
		return
	}
	r.Host = string(from.Header.Host())
	for name, value := range from.Header.All() {
		r.Header.Add(string(name), string(value))
	}
	w := &bufferedReply{header: http.Header{}, status: http.StatusOK}
	h.ServeHTTP(w, r)

	var header bytes.Buffer
	_ = w.header.WriteSubset(&header, map[string]bool{"Content-Length": true}) // a Buffer does not fail
	x.raw = x.appendReply(nil, w.status, header.String(), w.Bytes())
	x.finish()
}

type bufferedReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *bufferedReply) Header() http.Header { return r.header }

func (r *bufferedReply) WriteHeader(status int) { r.status = status }
