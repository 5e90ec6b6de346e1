package target

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

const (
	// maxPipelined bounds a connection's unanswered requests. Past it the
	// connection is not read, and TCP holds the client back.
	maxPipelined = 4096
	maxHeader    = 16 << 10
	maxBody      = 16 << 20
	// stuckClient is how long a client may refuse to read its replies.
	stuckClient = 10 * time.Second
)

// An exchange is one request on its way to a reply.
type exchange struct {
	conn *httpConn
	done bool // guarded by conn.mu
	// The reply is raw if that is set, and otherwise made from product and err.
	product Product
	err     error
	raw     []byte
	head    bool // the reply has no body
	last    bool // the connection closes after it
}

// An httpConn has one goroutine that reads requests and hands them to the
// workers, and one that writes whatever replies are ready, in order.
type httpConn struct {
	net.Conn
	server *httpServer

	// The reader's own.
	batch    []Call[*exchange]
	deadline time.Time // of the requests in the last read

	mu      sync.Mutex
	open    fifo.Queue[*exchange] // unanswered, oldest first
	spare   []*exchange
	ended   bool      // no more requests will come
	room    sync.Cond // open is no longer full
	replies sync.Cond // the oldest is done, or ended is set
}

func (h *httpServer) serve(ctx context.Context, conn net.Conn) {
	c := &httpConn{Conn: conn, server: h}
	c.room.L, c.replies.L = &c.mu, &c.mu
	defer c.Close()
	stop := context.AfterFunc(ctx, c.stopReading)
	defer stop()

	var writer sync.WaitGroup
	writer.Go(c.writeReplies)
	c.readRequests(ctx)
	c.submit()
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.replies.Signal()
	writer.Wait()

	// Closing with requests unread would send a reset, which can destroy
	// replies that the client has not read yet.
	if tcp, ok := conn.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		_ = tcp.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		_, _ = io.Copy(io.Discard, tcp)
	}
}

func (c *httpConn) stopReading() { _ = c.SetReadDeadline(time.Now()) }

// Read submits the requests parsed so far, since it may block.
func (c *httpConn) Read(p []byte) (int, error) {
	c.submit()
	n, err := c.Conn.Read(p)
	c.deadline = time.Now().Add(c.server.timeout)
	return n, err
}

func (c *httpConn) submit() {
	if len(c.batch) > 0 {
		c.server.workers.Submit(c.batch)
		c.batch = c.batch[:0]
	}
}

func (c *httpConn) readRequests(ctx context.Context) {
	r := bufio.NewReaderSize(c, maxHeader)
	var request fasthttp.Request
	for last := false; !last; {
		if _, err := r.Peek(1); err != nil {
			return
		}
		err := readRequest(r, &request)
		if err != nil && ctx.Err() != nil {
			return // it was cut short by the shutdown
		}
		x := c.begin()
		if err != nil {
			x.last = true
			x.refuse(err)
			return
		}
		last = request.Header.ConnectionClose() || !request.Header.IsHTTP11()
		x.last, x.head = last, request.Header.IsHead()
		c.route(ctx, x, &request)
	}
}

func readRequest(r *bufio.Reader, request *fasthttp.Request) error {
	request.ResetBody()
	if err := request.Header.Read(r); err != nil {
		return err
	}
	const chunked = -1
	if length := request.Header.ContentLength(); length > 0 || length == chunked {
		return request.ContinueReadBody(r, maxBody, false)
	}
	return nil
}

func (c *httpConn) route(ctx context.Context, x *exchange, request *fasthttp.Request) {
	rest, isProduct := bytes.CutPrefix(request.Header.RequestURI(), []byte("/products/"))
	write := request.Header.IsPut()
	if !isProduct || !write && !request.Header.IsGet() && !x.head {
		x.handle(ctx, c.server.others, request)
		return
	}
	digits, _, _ := bytes.Cut(rest, []byte("?"))
	id, err := strconv.ParseInt(string(digits), 10, 64)
	if err == nil {
		c.batch = append(c.batch, Call[*exchange]{ID: ID(id), Write: write, Deadline: c.deadline, Tag: x})
		return
	}
	if x.err = ErrNotFound; write {
		x.err = ErrInvalidID
	}
	x.finish()
}

// begin takes the next place in the order of replies, waiting for room.
func (c *httpConn) begin() *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Len() >= maxPipelined {
		c.mu.Unlock()
		c.submit()
		c.mu.Lock()
		for c.open.Len() >= maxPipelined {
			c.room.Wait()
		}
	}
	var x *exchange
	if last := len(c.spare) - 1; last >= 0 {
		x, c.spare = c.spare[last], c.spare[:last]
	} else {
		x = new(exchange)
	}
	x.conn = c
	c.open.Push(x)
	return x
}

func (x *exchange) finish() {
	c := x.conn
	c.mu.Lock()
	x.done = true
	oldest := *c.open.At(0) == x
	c.mu.Unlock()
	if oldest {
		c.replies.Signal()
	}
}

func (x *exchange) refuse(why error) {
	status, small := http.StatusBadRequest, new(fasthttp.ErrSmallBuffer)
	if errors.Is(why, fasthttp.ErrBodyTooLarge) {
		status = http.StatusRequestEntityTooLarge
	} else if errors.As(why, &small) {
		status = http.StatusRequestHeaderFieldsTooLarge
	}
	x.raw = x.appendReply(nil, status, jsonHeader, errorBody(http.StatusText(status)))
	x.finish()
}

// writeBuffers are shared, since most connections are idle at any instant.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

func (c *httpConn) writeReplies() {
	var ready []*exchange
	broken := false
	for {
		if ready = c.takeReady(ready); len(ready) == 0 {
			return
		}
		// The workers still own the rest, so they are waited for even then.
		if !broken && c.write(ready) != nil {
			broken = true
			_ = c.Close()
		}
		for _, x := range ready {
			*x = exchange{}
		}
	}
}

// takeReady gives back the exchanges that were written, and waits for more.
// It returns none when the connection has ended and all are answered.
func (c *httpConn) takeReady(written []*exchange) []*exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spare = append(c.spare, written...)
	ready := written[:0]
	for {
		for c.open.Len() > 0 && (*c.open.At(0)).done {
			ready = append(ready, c.open.Pop())
		}
		if len(ready) > 0 || c.ended && c.open.Len() == 0 {
			c.room.Signal()
			return ready
		}
		c.replies.Wait()
	}
}

func (c *httpConn) write(ready []*exchange) error {
	w := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(w)
	w.Reset(c.Conn)
	_ = c.SetWriteDeadline(time.Now().Add(stuckClient))
	for _, x := range ready {
		_, _ = w.Write(x.appendTo(w.AvailableBuffer())) // Flush reports the error
	}
	return w.Flush()
}
