package resp

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

// A Refusal answers some commands with an error, and keeps them from the server.
type Refusal struct {
	Error    string   // one line, such as "READONLY You can't write against a read only replica."
	Commands []string // in upper case
	Scope    Scope    // applies if no Commands are listed
	Share    float64  // of those commands, from 0 to 1
	Seed     uint64
	Altered  *usage.Tracker // if set, is told of each command that was refused

	draws atomic.Uint64
}

// A Scope is a class of commands.
type Scope int

// The scopes.
const (
	DataCommands    Scope = iota // all but those that log in, ping, subscribe and so on
	WriteCommands                // those that change data
	GrowingCommands              // those that may need more memory
)

// knownErrors has the words of Redis 7 for each error, and what Redis refuses with it.
var knownErrors = map[string]struct {
	text  string
	scope Scope
}{
	"BUSY":        {"Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.", DataCommands},
	"CLUSTERDOWN": {"The cluster is down", DataCommands},
	"ERR":         {"refused by a cachedrill fault", DataCommands},
	"LOADING":     {"Redis is loading the dataset in memory", DataCommands},
	"MASTERDOWN":  {"Link with MASTER is down and replica-serve-stale-data is set to 'no'.", DataCommands},
	"MISCONF":     {"Errors writing to the AOF file: No space left on device", WriteCommands},
	"NOAUTH":      {"Authentication required.", DataCommands},
	"NOREPLICAS":  {"Not enough good replicas to write.", WriteCommands},
	"OOM":         {"command not allowed when used memory > 'maxmemory'.", GrowingCommands},
	"READONLY":    {"You can't write against a read only replica.", WriteCommands},
	"TRYAGAIN":    {"Multiple keys request during rehashing of slot", DataCommands},
}

// CompleteError takes an error, or only its first word. It returns the whole line, since clients match
// on more than the first word, and the commands that Redis would refuse with it.
func CompleteError(text string) (line string, scope Scope) {
	code, _, hasText := strings.Cut(text, " ")
	known, isKnown := knownErrors[code]
	if hasText || !isKnown {
		return text, known.scope
	}
	return code + " " + known.text, known.scope
}

func (r *Refusal) record(spec *commandSpec, key []byte) {
	if spec.name == "PING" {
		key = []byte(spec.name) // a health check, like a key of that name
	}
	recordKey(r.Altered, key)
}

func (r *Refusal) covers(spec *commandSpec, name []byte) bool {
	switch {
	case len(r.Commands) > 0:
		return slices.ContainsFunc(r.Commands, func(listed string) bool { return listed == string(name) })
	case r.Scope == WriteCommands:
		return spec.has(flagWrites)
	case r.Scope == GrowingCommands:
		return spec.has(flagGrows)
	}
	return !spec.has(flagUpkeep)
}

// refusalOf returns the fault that refuses a command, or nil.
func (a *activeFaults) refusalOf(spec *commandSpec, name []byte) *Refusal {
	for _, r := range a.refusals {
		if r.covers(spec, name) && isChosen(r.draws.Add(1), r.Seed, r.Share) {
			return r
		}
	}
	return nil
}
