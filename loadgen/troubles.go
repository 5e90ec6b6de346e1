package loadgen

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/units"
)

// troubles is what the driver met that its counts alone do not explain.
type troubles struct {
	poolWaits, overflows int64
	redialsLimited       bool // hang-ups came faster than connections are replaced
	metHTTP2             bool // requests failed on a server that speaks only that

	resentUnread      int64 // the server had closed before they arrived
	resentMaybeRead   int64 // it closed at about the time that they did
	resentBehindClose int64 // they were pipelined behind a reply that closed the connection

	dialErr, replyErr error // the first of each
	exhausted         error // the first lack of descriptors or ports
}

func (d *driver) explain() {
	g := d.g
	for i, s := range g.plan.Streams {
		if k := s.Keys; !d.messages[i].keyed && (k.File != "" || k.choices() > 0) {
			g.note("Traffic %s chooses keys, but its request holds no {key}, so every request was the same.", s.Name)
		}
	}
	g.notFoundURLs = d.notFoundURLs()
	d.explainPools()
	d.explainResends()
	d.explainConnecting()
	d.explainReplies()
}

func (d *driver) explainPools() {
	g := d.g
	if d.depth > 1 {
		g.note("Up to %d requests were pipelined on a connection. Pipelining orders replies, "+
			"so the latency of one includes waiting for those ahead of it.", d.depth)
	}
	if d.depth > 1 && d.config.OnTimeout != Wait {
		g.note("A pipelined connection cannot hang up on one request: it is closed only when all on it have timed out. " +
			"Work that a real client's hang-up would cancel may have gone on. Use pipeline: 1 to test that.")
	}
	for _, p := range d.pools {
		if p.coreSize < d.minConns {
			g.note("The server answered a new connection only once an idle one was closed, as if it serves %d at a time. "+
				"So that many were used in turn, not %d, and a few requests waited while this was found out. "+
				"Set min_connections to %[1]d to avoid that.", p.coreSize, d.minConns)
		}
	}
	if d.poolWaits > 0 {
		g.note("The cap of %d connections limited the run: %d requests found them all busy, and their wait is part "+
			"of their latency. Raise connections to put more load on the target at once.", d.limit, d.poolWaits)
	}
	if d.poolWaits > 0 && d.redialsLimited {
		g.note("Requests timed out faster than one generator replaces the connections that it hangs up (%d a second, "+
			"or %d with TLS), so fewer than the cap were open. Use more shards to put more load on the target.",
			time.Second/redialGap, time.Second/secureRedialGap)
	}
	if d.overflows > 0 {
		g.note("%d requests count as refused because %d were already waiting for a connection.", d.overflows, maxWaiting)
	}
}

func (d *driver) explainResends() {
	g := d.g
	if d.resentBehindClose > 0 {
		g.note("%d pipelined requests were behind a reply with \"Connection: close\", which means that the server "+
			"did not process them. They were resent on another connection.", d.resentBehindClose)
	}
	raced := d.resentUnread + d.resentMaybeRead
	if raced == 0 {
		return
	}
	text := fmt.Sprintf("Requests that met a kept connection as the server closed it were resent on a new one, "+
		"as real clients do: %d in all.", raced)
	if d.resentMaybeRead > 0 {
		text += fmt.Sprintf(" The server may have read %d of them first. "+
			"Unless it was reloading or closing idle connections, look in its log for crashes.", d.resentMaybeRead)
	}
	g.note("%s", text)
}

func (d *driver) explainConnecting() {
	g := d.g
	if d.exhausted != nil {
		g.note("Requests went unsent because this machine could open no more connections (%v). "+
			"Raise ulimit -n, or lower connections.", cause(d.exhausted))
	}
	if d.dialErr != nil {
		g.note("Connecting to the target failed; the first time: %s.", d.secrets.Hide(cause(d.dialErr).Error()))
	}
	unanswered := slices.ContainsFunc(d.pools, func(p *pool) bool { return p.dropsRequests && !p.answered })
	switch {
	case d.metHTTP2 || d.dialErr != nil && dialFailure(d.dialErr) == onlyHTTP2:
		g.note("The server speaks only HTTP/2, and cachedrill sends HTTP/1.1. Use a port that accepts HTTP/1.1.")
	case unanswered:
		g.note("The server closed connections and never answered a request. A port that expects TLS does that, " +
			"as do one that speaks only HTTP/2 and a proxy with nothing behind it.")
	}
}

// explainReplies does not quote the parser's errors. They quote the reply, which may echo a secret.
func (d *driver) explainReplies() {
	g := d.g
	var tooLong *fasthttp.ErrSmallBuffer
	switch {
	case errors.Is(d.replyErr, fasthttp.ErrBodyTooLarge):
		g.note("Answers with a body over %v count as malformed. Raise max_body to read them.", units.Size(d.replies.maxBody))
	case errors.Is(d.replyErr, errUndecodable):
		g.note("Answers count as malformed if a rule needs their body and it cannot be decoded. " +
			"The known encodings are gzip, deflate, br and zstd.")
	case errors.Is(d.replyErr, errBareLF):
		g.note("Answers whose headers end in a bare line feed count as malformed. HTTP ends each line with CRLF.")
	case errors.As(d.replyErr, &tooLong):
		g.note("Answers with headers over %v count as malformed.", units.Size(maxHead))
	}
}

func (d *driver) notFoundURLs() map[string]string {
	urls := map[string]string{}
	for i, s := range d.g.plan.Streams {
		if r := d.notFound[i]; r != nil {
			urls[s.Name] = shownURL(d.config, s, d.messages[i], *r)
		}
	}
	return urls
}

// cause strips an error of the addresses that it names.
func cause(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("looking up the host: " + dns.Err)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// exhausts reports whether err is this machine running out of something.
func exhausts(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL)
}
