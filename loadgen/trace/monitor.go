package trace

import (
	"bytes"
	"errors"
	"time"
)

var (
	errMonitor   = errors.New(`not time [database client] "COMMAND"`)
	errArguments = errors.New("the command's key is missing or its quote is not closed")
)

// monitorParser reads the output of Redis's MONITOR command.
func monitorParser() parser {
	commands, times := operationSet{}.redis(), timeParser{unit: time.Second}
	return func(line []byte, r *row) error {
		// The plus is there when the protocol was captured without redis-cli.
		line = bytes.TrimPrefix(bytes.TrimSpace(line), []byte{'+'})
		if string(line) == "OK" {
			return nil
		}
		timestamp, rest, _ := bytes.Cut(line, []byte{' '})
		at, timed := times.parseNumber(string(timestamp))
		client := bytes.Index(rest, []byte(`] "`))
		if !timed || client < 0 || rest[0] != '[' {
			return errMonitor
		}
		name, rest, ok := cutQuoted(rest[client+2:])
		if !ok {
			return errMonitor
		}
		r.at = at
		r.op, _ = commands.find(string(name))
		if r.op.kind == opOther {
			return nil
		}
		return r.addArguments(rest)
	}
}

// addArguments adds the keys among a command's arguments.
func (r *row) addArguments(rest []byte) error {
	for i := 0; ; i++ {
		argument, after, ok := cutQuoted(bytes.TrimPrefix(rest, []byte{' '}))
		if !ok {
			return errArguments
		}
		if i%max(r.op.stride, 1) == 0 {
			r.keys = append(r.keys, unescape(argument))
		}
		if r.op.stride == 0 || len(after) == 0 {
			return nil
		}
		rest = after
	}
}
