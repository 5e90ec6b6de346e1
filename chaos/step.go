// Package chaos plays a timeline of faults against a cache, its database and
// the service in front of them, and records when each really ran.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// A Step is one fault on the timeline.
type Step struct {
	At    time.Duration `yaml:"at" required:"true" doc:"When the fault starts."`
	For   time.Duration `yaml:"for" doc:"How long it lasts. Without this, a fault that needs lifting lasts until the run ends."`
	Name  string        `yaml:"name" doc:"A name for expectations to refer to."`
	Node  string        `yaml:"node" doc:"The one Redis node to hit: primary, replica, sentinel-1 to 3, or shard-1 to 3."`
	Kinds `yaml:",oneof=kind"`
}

// Kinds lists the faults. A step sets exactly one.
type Kinds struct {
	Expire         *Expire    `yaml:"expire" doc:"Cached keys expire now."`
	Flush          *Flush     `yaml:"flush" doc:"Redis loses every key."`
	RedisDown      *Down      `yaml:"redis_down" doc:"Redis is cut off; its data survives."`
	RedisKill      *Kill      `yaml:"redis_kill" doc:"A Redis process is killed, and later started again."`
	RedisFreeze    *Freeze    `yaml:"redis_freeze" doc:"A Redis process is stopped, with its connections open."`
	RedisFailover  *Failover  `yaml:"redis_failover" doc:"The Sentinels promote the replica."`
	RedisLatency   *Latency   `yaml:"redis_latency" doc:"Replies from Redis are delayed."`
	RedisBlackhole *Blackhole `yaml:"redis_blackhole" doc:"Nothing reaches Redis or comes back, and nothing says so."`
	RedisReset     *Reset     `yaml:"redis_reset" doc:"Connections to Redis are reset."`
	RedisBandwidth *Bandwidth `yaml:"redis_bandwidth" doc:"Each connection's replies from Redis are throttled."`
	RedisMemory    *Memory    `yaml:"redis_memory" doc:"The memory limit of Redis is lowered."`
	RedisBlock     *Block     `yaml:"redis_block" doc:"KEYS * keeps Redis busy."`
	DBDown         *Down      `yaml:"db_down" doc:"The database is cut off."`
	DBKill         *Kill      `yaml:"db_kill" doc:"The database is killed, and later started again with its data."`
	DBFreeze       *Freeze    `yaml:"db_freeze" doc:"The database is stopped, with its connections open."`
	DBLatency      *Latency   `yaml:"db_latency" doc:"Replies from the database are delayed."`
	DBBlackhole    *Blackhole `yaml:"db_blackhole" doc:"Nothing reaches the database or comes back, and nothing says so."`
	DBReset        *Reset     `yaml:"db_reset" doc:"Connections to the database are reset."`
	DBBandwidth    *Bandwidth `yaml:"db_bandwidth" doc:"Each connection's replies from the database are throttled."`
	ServiceRestart *Restart   `yaml:"service_restart" doc:"The service restarts with its local caches cold."`
	Enable         *Enable    `yaml:"enable" doc:"A mitigation is switched on."`
	Exec           *Exec      `yaml:"exec" doc:"A command of yours runs, and another undoes it."`
}

// A fault is the settings of one kind, and what it does with them.
type fault interface {
	// describe is given the name of what is hit, such as "Redis".
	describe(subject string) traits
	// apply starts the fault. It returns no lift if nothing is left to undo.
	// A lift that comes with an error is called at once.
	apply(ctx context.Context, s scene) (lift, error)
}

type lift func(context.Context) error

type traits struct {
	label   string
	needs   need
	once    bool // it takes no `for`
	instant bool // nor any time worth recording
}

// chosen returns the kind that is set, and its name.
func (k Kinds) chosen() (fault, string) {
	for field, value := range reflect.ValueOf(k).Fields() {
		if !value.IsNil() {
			return value.Interface().(fault), field.Tag.Get("yaml")
		}
	}
	return nil, ""
}

// Kind returns the name of the step's fault, such as "redis_down".
func (s Step) Kind() string {
	_, kind := s.chosen()
	return kind
}

// Label returns a few words for a plot, such as "Redis cut off".
func (s Step) Label() string { return s.traits().label }

func (s Step) onDatabase() bool { return strings.HasPrefix(s.Kind(), "db_") }

func (s Step) traits() traits {
	f, _ := s.chosen()
	switch {
	case f == nil:
		return traits{}
	case s.onDatabase():
		return f.describe("Database")
	}
	return f.describe(strings.TrimSpace("Redis " + s.Node))
}

// Check rejects settings that the step's kind would ignore.
func (s Step) Check() error {
	t := s.traits()
	switch {
	case s.Kind() == "":
		return errors.New("the fault has no kind")
	case (t.once || t.instant) && s.For > 0:
		return fmt.Errorf("%s happens once, so it takes no `for`", s.Kind())
	case s.Node != "" && (s.onDatabase() || t.needs == needsNothing || t.needs == needsSentinels):
		return fmt.Errorf("%s is not aimed at one Redis node, so it takes no `node`", s.Kind())
	}
	return nil
}
