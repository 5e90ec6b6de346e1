package chaos

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/units"
)

// Refusal answers commands with an error. They do not reach Redis.
type Refusal struct {
	Error    string      `yaml:"error" default:"ERR" doc:"The error: a first word such as READONLY, OOM or LOADING, or the whole line."`
	Commands []string    `yaml:"commands" doc:"The commands to refuse. By default, those that Redis refuses with that error."`
	Share    units.Ratio `yaml:"share" default:"100%" min:"0.1%" doc:"The chance that such a command is refused."`
}

var (
	errorLine   = regexp.MustCompile(`^[A-Z]+( [ -~]+)?$`)
	commandName = regexp.MustCompile(`^[\w.-]{1,32}$`)
)

// Check rejects what would break the protocol.
func (r Refusal) Check() error {
	if !errorLine.MatchString(r.Error) {
		return errors.New("error must be one line that starts with a word in capitals, such as READONLY")
	}
	for _, name := range r.Commands {
		switch {
		case !commandName.MatchString(name):
			return fmt.Errorf("commands: %q is not the name of a command, such as set", name)
		case strings.EqualFold(name, "EXEC") || strings.EqualFold(name, "DISCARD"):
			return fmt.Errorf("commands: refusing %s would leave the transaction open; refuse a command in it", name)
		case strings.EqualFold(name, "MULTI"):
			return errors.New("commands: refusing MULTI would run a transaction's commands one by one; refuse a command in it")
		case strings.EqualFold(name, "SELECT"):
			return errors.New("commands: refusing SELECT would send the writes behind it to the wrong database")
		}
	}
	return nil
}

func (r Refusal) describe(subject string) traits {
	code, _, _ := strings.Cut(r.Error, " ")
	return traits{label: fmt.Sprintf("%s answers %s", subject, code), needs: needsProxy}
}

func (r Refusal) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	refusal := &resp.Refusal{Share: float64(r.Share), Seed: fc.seed, Altered: usage.NewTracker()}
	refusal.Error, refusal.Scope = resp.CompleteError(r.Error)
	for _, name := range r.Commands {
		refusal.Commands = append(refusal.Commands, strings.ToUpper(name))
	}
	return commandFault{
		add:     func(f *resp.Faults) func() { return f.AddRefusal(refusal) },
		altered: refusal.Altered,
		ifNone:  "the service sent no command that was to be refused",
	}.apply(fc)
}
