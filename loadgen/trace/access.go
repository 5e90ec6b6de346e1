package trace

import (
	"bytes"
	"errors"
	"strings"

	"github.com/cachedrill/cachedrill/loadgen/internal/percent"
)

var (
	errAccess  = errors.New(`no [time] followed by a quoted request`)
	errRequest = errors.New(`the request is not "METHOD /path HTTP/version"`)
)

// accessParser reads the common and combined log formats, and any other with a
// bracketed time just before the quoted request.
func accessParser() parser {
	methods := operationSet{}.http()
	var times timeParser
	return func(line []byte, r *row) (err error) {
		end := bytes.Index(line, []byte(`] "`))
		start := bytes.LastIndexByte(line[:max(end, 0)], '[')
		if start < 0 {
			return errAccess
		}
		request, _, ok := cutQuoted(line[end+2:])
		if !ok {
			return errAccess
		}
		r.at, err = times.parse(string(line[start+1 : end]))
		if err != nil {
			return err
		}
		method, target, ok := bytes.Cut(request, []byte{' '})
		if !ok || len(method) == 0 || bytes.ContainsFunc(method, func(c rune) bool { return c < 'A' || c > 'Z' }) {
			return errRequest
		}
		r.op, _ = methods.find(string(method))
		if r.op.kind == opOther {
			return nil
		}
		if version := bytes.LastIndex(target, []byte(" HTTP/")); version >= 0 {
			target = target[:version]
		}
		path, ok := pathOf(unescape(target))
		if !ok {
			return errRequest
		}
		r.keys = append(r.keys, path)
		return nil
	}
}

// pathOf drops the host of a proxy-style target, so that a replay goes only to
// the service under test, and escapes what a request line cannot carry.
func pathOf(target string) (string, bool) {
	if scheme, rest, _ := strings.Cut(target, "://"); scheme == "http" || scheme == "https" {
		target = "/"
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			target += strings.TrimPrefix(rest[i:], "/")
		}
	}
	if !strings.HasPrefix(target, "/") {
		return "", false
	}
	return percent.Encode(target, func(c byte) bool { return c <= ' ' || c > '~' }), true
}
