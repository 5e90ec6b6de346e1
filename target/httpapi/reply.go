package httpapi

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/target/catalog"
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
	case errors.Is(x.err, catalog.ErrNotFound):
		return x.appendReply(out, http.StatusNotFound, jsonHeader, []byte(notFoundBody))
	case errors.Is(x.err, catalog.ErrInvalidID):
		return x.appendReply(out, http.StatusBadRequest, jsonHeader, errorBody(x.err.Error()))
	}
	return x.appendReply(out, http.StatusServiceUnavailable, jsonHeader, []byte(unavailableBody))
}

func (x *exchange) appendReply(out []byte, status int, header string, body []byte) []byte {
	out = strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(status), 10)
	out = append(out, ' ')
	out = append(out, http.StatusText(status)...)
	out = append(out, "\r\n"...)
	out = append(out, header...)
	out = strconv.AppendInt(append(out, "Content-Length: "...), int64(len(body)), 10)
	if x.last {
		out = append(out, "\r\nConnection: close"...)
	}
	out = append(out, "\r\n\r\n"...)
	if x.head {
		return out
	}
	return append(out, body...)
}

// refuse answers a request that could not be read.
func (x *exchange) refuse(why error) {
	status := http.StatusBadRequest
	if errors.Is(why, fasthttp.ErrBodyTooLarge) {
		status = http.StatusRequestEntityTooLarge
	} else if _, headerTooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](why); headerTooLarge {
		status = http.StatusRequestHeaderFieldsTooLarge
	}
	x.raw = x.appendReply(nil, status, jsonHeader, errorBody(http.StatusText(status)))
	x.finish()
}

// handle answers with a net/http handler on the connection's reading goroutine,
// not a worker, so that metrics and admin calls work while the workers are full.
func (x *exchange) handle(ctx context.Context, h http.Handler, from *fasthttp.Request) {
	x.conn.submit()
	method, uri := string(from.Header.Method()), string(from.Header.RequestURI())
	r, err := http.NewRequestWithContext(ctx, method, uri, bytes.NewReader(from.Body()))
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

// A bufferedReply is an http.ResponseWriter in memory.
type bufferedReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *bufferedReply) Header() http.Header { return r.header }

func (r *bufferedReply) WriteHeader(status int) { r.status = status }
