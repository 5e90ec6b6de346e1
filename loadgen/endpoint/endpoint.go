// Package endpoint holds what every driver of an HTTP service needs, whatever its version of the protocol: what to
// send, and what the answers mean. It opens no connection.
//
// [HTTP] is the user's settings. [Compile] lays each stream's own settings over them, and gives an [Endpoint] for
// each stream. A driver encodes a request from the endpoint's [Template], and gives the status and body of the answer
// to [Endpoint.Judge], which decodes the body if need be (decode.go) and applies the outcome rules (rules.go).
package endpoint

import (
	"hash/crc32"
	"net/http"

	"github.com/cachedrill/cachedrill/loadgen"
)

// An Endpoint makes the requests of one stream and judges their answers. The endpoints of one call of Compile share
// buffers, so only one goroutine may judge at a time.
type Endpoint struct {
	*Template

	settings HTTP
	stream   loadgen.PreparedStream
	rules    *ruleSet
	judge    Judge // nil to follow the rules
	decoder  *bodyDecoder
	notFound *loadgen.Request // the first that got a 404
}

// Compile returns the endpoint of each stream. A nil judge follows the outcome rules. An error says why a stream's
// requests cannot be sent, such as a variable that is not set.
func Compile(settings HTTP, streams []loadgen.PreparedStream, judge Judge) ([]*Endpoint, error) {
	decoder := &bodyDecoder{maxBody: settings.BodyLimit()}
	var endpoints []*Endpoint
	for _, s := range streams {
		template, err := newTemplate(settings, s)
		if err != nil {
			return nil, s.WrapError(err)
		}
		rules, err := newRuleSet(settings.rulesFor(s.Stream))
		if err != nil {
			return nil, s.WrapError(err)
		}
		endpoints = append(endpoints, &Endpoint{
			Template: template, settings: settings, stream: s, rules: rules, judge: judge, decoder: decoder,
		})
	}
	return endpoints, nil
}

// An Answer is a whole reply to a request.
type Answer struct {
	Status   int
	Encoding []byte // the Content-Encoding
	Body     []byte // as it was sent
}

// Judge decides what an answer means. If the body is needed and cannot be decoded, the result is malformed, and the
// error is ErrBodyTooLarge or ErrUndecodable.
func (e *Endpoint) Judge(r *loadgen.Request, answer *Answer) (result loadgen.Result, err error) {
	if answer.Status == http.StatusNotFound && e.notFound == nil {
		e.notFound = new(*r)
	}
	body := answer.Body
	if len(answer.Encoding) > 0 && (e.judge != nil || e.rules.readsBody(answer.Status)) {
		body, err = e.decoder.decode(body, answer.Encoding)
	}
	switch {
	case err != nil:
		result = loadgen.Result{Outcome: loadgen.Failed, Cause: loadgen.Malformed, Reason: err.Error()}
	case e.judge != nil:
		result = e.judge(*r, answer.Status, body)
	default:
		result.Outcome = e.rules.judge(r, answer.Status, body)
	}
	result.Status = uint16(answer.Status)
	if e.stream.HashBodies {
		result.BodyHash = crc32.ChecksumIEEE(body)
	}
	return result, err
}

// AddNotes tells the pacer what a reader of the result must know about this stream. A driver calls it as it stops.
func (e *Endpoint) AddNotes(pacer *loadgen.Pacer) {
	if e.stream.Keys.Given() && !e.hasKey {
		pacer.Notef("Traffic %s chooses keys, but its request holds no {key}, so every request was the same.",
			e.stream.Name)
	}
	if e.notFound != nil {
		pacer.NoteNotFound(e.stream.Name, shownURL(e.settings, e.stream, e.Template, *e.notFound))
	}
}
