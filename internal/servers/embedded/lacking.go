package embedded

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// optionalCommands are those that clients try as they connect, and do without if they are refused.
var optionalCommands = strings.Fields("ACL CONFIG MODULE READONLY READWRITE ROLE SENTINEL")

// commandName matches what is safe to show. Anything else may be data that was sent by mistake.
var commandName = regexp.MustCompile(`^[A-Z][A-Z._]{1,23}$`)

// noteLacking remembers the first command that the imitation refuses and a real Redis may have run.
// Most services swallow a cache's errors, so their results would be wrong with nothing to say so.
func (c *counts) noteLacking(name string) {
	if slices.Contains(optionalCommands, name) {
		return
	}
	if !commandName.MatchString(name) {
		name = "a command"
	}
	c.lacking.CompareAndSwap(nil, new(name))
}

// Err reports that a client has needed a command that the imitation lacks.
func (r *Redis) Err() error {
	name := r.counts.lacking.Load()
	if name == nil {
		return nil
	}
	return fmt.Errorf("the service sent %s, which the embedded Redis lacks; "+
		"use --redis local (`make servers` installs it) or --redis docker", *name)
}
