package http1

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/units"
)

// incidents are what the driver met that its counts alone do not explain. They become notes when it stops.
type incidents struct {
	poolWaits, overflows int64
	redialsLimited       bool // hang-ups came faster than connections are replaced
	metHTTP2             bool // requests failed on a server that speaks only that

	resentUnread      int64 // the server had closed before they arrived
	resentMaybeRead   int64 // it closed at about the time that they did
	resentBehindClose int64 // they were pipelined behind a reply that closed the connection

	dialErr, replyErr error // the first of each
	exhausted         error // the first lack of descriptors or ports
}

// addNotes tells the pacer what a reader of the result must know.
func (l *eventLoop) addNotes(pacer *loadgen.Pacer) {
	for _, s := range l.streams {
		s.AddNotes(pacer)
	}
	l.notePools(pacer)
	l.noteResends(pacer)
	l.noteConnecting(pacer)
	l.noteReplies(pacer)
}

func (l *eventLoop) notePools(pacer *loadgen.Pacer) {
	if l.depth > 1 {
		pacer.Notef("Up to %d requests were pipelined on a connection. Pipelining orders replies, "+
			"so the latency of one includes waiting for those ahead of it.", l.depth)
	}
	if l.depth > 1 && l.settings.OnTimeout != endpoint.Wait {
		pacer.Notef("A pipelined connection cannot hang up on one request: " +
			"it is closed only when all on it have timed out. " +
			"Work that a real client's hang-up would cancel may have gone on. Use pipeline: 1 to test that.")
	}
	for _, p := range l.pools {
		if p.coreSize < l.minConns {
			pacer.Notef("The server answered a new connection only once an idle one was closed, "+
				"as if it serves %d at a time. "+
				"So that many were used in turn, not %d, and a few requests waited while this was found out. "+
				"Set min_connections to %[1]d to avoid that.", p.coreSize, l.minConns)
		}
	}
	if l.incidents.poolWaits > 0 {
		pacer.Notef("The cap of %d connections limited the run: %d requests found them all busy, and their wait is part "+
			"of their latency. Raise connections to put more load on the target at once.",
			l.maxConns, l.incidents.poolWaits)
	}
	if l.incidents.poolWaits > 0 && l.incidents.redialsLimited {
		pacer.Notef("Requests timed out faster than one generator replaces the connections that it hangs up (%d a second, "+
			"or %d with TLS), so fewer than the cap were open. Use more shards to put more load on the target.",
			time.Second/redialGap, time.Second/secureRedialGap)
	}
	if l.incidents.overflows > 0 {
		pacer.Notef("%d requests count as refused because %d were already waiting for a connection.",
			l.incidents.overflows, maxWaiting)
	}
}

func (l *eventLoop) noteResends(pacer *loadgen.Pacer) {
	if l.incidents.resentBehindClose > 0 {
		pacer.Notef("%d pipelined requests were behind a reply with \"Connection: close\", which means that the server "+
			"did not process them. They were resent on another connection.", l.incidents.resentBehindClose)
	}
	raced := l.incidents.resentUnread + l.incidents.resentMaybeRead
	if raced == 0 {
		return
	}
	text := fmt.Sprintf("Requests that met a kept connection as the server closed it were resent on a new one, "+
		"as real clients do: %d in all.", raced)
	if l.incidents.resentMaybeRead > 0 {
		text += fmt.Sprintf(" The server may have read %d of them first. "+
			"Unless it was reloading or closing idle connections, look in its log for crashes.",
			l.incidents.resentMaybeRead)
	}
	pacer.Notef("%s", text)
}

func (l *eventLoop) noteConnecting(pacer *loadgen.Pacer) {
	if l.incidents.exhausted != nil {
		pacer.Notef("Requests went unsent because this machine could open no more connections (%v). "+
			"Raise ulimit -n, or lower connections.", withoutAddresses(l.incidents.exhausted))
	}
	if l.incidents.dialErr != nil {
		text := l.urlSecrets().Hide(withoutAddresses(l.incidents.dialErr).Error())
		pacer.Notef("Connecting to the target failed; the first time: %s.", text)
	}
	unanswered := slices.ContainsFunc(l.pools, func(p *pool) bool { return p.dropsRequests && !p.answered })
	switch {
	case l.incidents.metHTTP2 || l.incidents.dialErr != nil && dialFailure(l.incidents.dialErr) == onlyHTTP2:
		pacer.Notef("The server speaks only HTTP/2, and cachedrill sends HTTP/1.1. Use a port that accepts HTTP/1.1.")
	case unanswered:
		pacer.Notef("The server closed connections and never answered a request. A port that expects TLS does that, " +
			"as do one that speaks only HTTP/2 and a proxy with nothing behind it.")
	}
}

func (l *eventLoop) noteReplies(pacer *loadgen.Pacer) {
	switch err := l.incidents.replyErr; {
	case errors.Is(err, endpoint.ErrBodyTooLarge):
		pacer.Notef("Answers with a body over %v count as malformed. Raise max_body to read them.",
			units.Size(l.parsers.maxBody))
	case errors.Is(err, endpoint.ErrUndecodable):
		pacer.Notef("Answers count as malformed if a rule needs their body and it cannot be decoded. " +
			"The known encodings are gzip, deflate, br and zstd.")
	case errors.Is(err, errBareLF):
		pacer.Notef("Answers whose headers end in a bare line feed count as malformed. HTTP ends each line with CRLF.")
	case errors.Is(err, errHeadTooLarge):
		pacer.Notef("Answers with headers over %v count as malformed.", units.Size(maxHead))
	}
}

// urlSecrets are the values of the variables in the URLs, which an error in connecting may quote.
func (l *eventLoop) urlSecrets() *secret.Set {
	urls := []string{l.settings.URL}
	for _, s := range l.plan.Streams {
		if s.Request != nil {
			urls = append(urls, s.Request.URL)
		}
	}
	return secret.FromVariables(urls...)
}
