package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

const (
	// maxPipelined bounds a connection's unanswered requests. Past it the
	// connection is not read, and TCP holds the client back.
	maxPipelined = 4096
	maxHeader    = 16 << 10
	maxBody      = 16 << 20
	// lingerTime is how long a closing connection discards what the client still sends.
	lingerTime = 100 * time.Millisecond
	// writeTimeout is how long a client may refuse to read its replies.
	writeTimeout = 10 * time.Second
)

// An exchange is one request on its way to a reply.
type exchange struct {
	conn *conn
	done bool // guarded by conn.mu
	// The reply is raw if that is set, and otherwise made from product and err.
	product catalog.Product
	err     error
	raw     []byte
	head    bool // the reply has no body
	last    bool // the connection closes after it
}

// A conn is one client's connection. One goroutine reads requests and hands them to the workers, which finish
// them in any order. Another writes whatever replies are ready at the front of the line, in one write.
//
// Invariants:
//   - Each request joins pending as it is read and leaves only from the front, so replies are in order.
//   - An exchange belongs to the reader and then a worker until done is set, and to the writer after that.
//     It is reused only once it has been written, even if the connection has broken.
//   - The reader submits its batch before anything that may block, or it could wait for its own requests.
type conn struct {
	net.Conn
	server *server

	// client ends when the client hangs up. As in net/http, one that only closes its sending half has hung up too,
	// since TCP does not tell the two apart. Only the drop_abandoned mitigation looks at it.
	client   context.Context
	markGone context.CancelFunc

	// Only the reader uses these.
	batch    []target.Call[*exchange]
	deadline time.Time // of the requests in the last read

	mu       sync.Mutex
	pending  fifo.Queue[*exchange] // unanswered, oldest first
	spare    []*exchange           // for reuse
	ended    bool                  // no more requests will come
	hasRoom  sync.Cond             // pending is no longer full
	canWrite sync.Cond             // the oldest is done, or ended is set
}

func (h *server) serve(ctx context.Context, socket net.Conn) {
	c := &conn{Conn: socket, server: h}
	c.hasRoom.L, c.canWrite.L = &c.mu, &c.mu
	c.client, c.markGone = context.WithCancel(context.Background()) // not ctx: a shutdown answers what it has read
	defer c.markGone()
	defer c.Close()
	stop := context.AfterFunc(ctx, c.stopReading)
	defer stop()

	var writer sync.WaitGroup
	writer.Go(func() {
		c.writeReplies()
		c.stopReading()
	})
	c.readRequests(ctx)
	c.submit()
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.canWrite.Signal()
	_, _ = io.Copy(io.Discard, c) // a client may also hang up after its last request
	writer.Wait()

	// Closing with requests unread would send a reset, which can destroy
	// replies that the client has not read yet.
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return
	}
	if err := tcp.CloseWrite(); err == nil {
		_ = tcp.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, tcp)
	}
}

func (c *conn) stopReading() { _ = c.SetReadDeadline(time.Now()) }

// Read submits the requests parsed so far, since it may block.
func (c *conn) Read(p []byte) (int, error) {
	c.submit()
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) { // a deadline is stopReading's doing
		c.markGone()
	}
	c.deadline = time.Now().Add(c.server.timeout)
	return n, err
}

func (c *conn) submit() {
	if len(c.batch) > 0 {
		c.server.workers.Submit(c.batch)
		c.batch = c.batch[:0]
	}
}

func (c *conn) readRequests(ctx context.Context) {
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

// route adds a request for a product to the batch, and answers any other itself.
func (c *conn) route(ctx context.Context, x *exchange, request *fasthttp.Request) {
	rest, isProduct := bytes.CutPrefix(request.Header.RequestURI(), []byte("/products/"))
	write := request.Header.IsPut()
	forWorkers := isProduct && (write || request.Header.IsGet() || x.head)
	if !forWorkers {
		x.handle(ctx, c.server.admin, request)
		return
	}
	digits, _, _ := bytes.Cut(rest, []byte("?"))
	id, err := strconv.ParseInt(string(digits), 10, 64)
	if err == nil {
		c.batch = append(c.batch, target.Call[*exchange]{ID: catalog.ID(id), Write: write, Deadline: c.deadline, Tag: x})
		return
	}
	x.err = catalog.ErrNotFound
	if write {
		x.err = catalog.ErrInvalidID
	}
	x.finish()
}

// begin takes the next place in the order of replies, waiting for room.
func (c *conn) begin() *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending.Len() >= maxPipelined {
		c.mu.Unlock()
		c.submit()
		c.mu.Lock()
		for c.pending.Len() >= maxPipelined {
			c.hasRoom.Wait()
		}
	}
	var x *exchange
	if last := len(c.spare) - 1; last >= 0 {
		x, c.spare = c.spare[last], c.spare[:last]
	} else {
		x = new(exchange)
	}
	x.conn = c
	c.pending.Push(x)
	return x
}

// finish hands the exchange to the writer.
func (x *exchange) finish() {
	c := x.conn
	c.mu.Lock()
	x.done = true
	oldest := *c.pending.At(0) == x
	c.mu.Unlock()
	if oldest {
		c.canWrite.Signal()
	}
}

// writeBuffers are shared, since most connections are idle at any instant.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

func (c *conn) writeReplies() {
	var ready []*exchange
	var writeErr error
	for {
		ready = c.takeReady(ready)
		if len(ready) == 0 {
			return
		}
		// After an error the replies are dropped, but still waited for: the workers own them until then.
		if writeErr == nil {
			writeErr = c.write(ready)
		}
		if writeErr != nil {
			c.markGone()
			_ = c.Close() // which stops the reader
		}
		for _, x := range ready {
			*x = exchange{}
		}
	}
}

// takeReady gives back the exchanges that were written, and waits for more.
// It returns none when the connection has ended and all are answered.
func (c *conn) takeReady(written []*exchange) []*exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spare = append(c.spare, written...)
	ready := written[:0]
	for {
		for c.pending.Len() > 0 && (*c.pending.At(0)).done {
			ready = append(ready, c.pending.Pop())
		}
		allAnswered := c.ended && c.pending.Len() == 0
		if len(ready) > 0 || allAnswered {
			c.hasRoom.Signal()
			return ready
		}
		c.canWrite.Wait()
	}
}

func (c *conn) write(ready []*exchange) error {
	w := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(w)
	w.Reset(c.Conn)
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	for _, x := range ready {
		_, _ = w.Write(x.appendTo(w.AvailableBuffer())) // Flush reports the error
	}
	return w.Flush()
}
