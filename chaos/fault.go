package chaos

import (
	"context"
	"time"
)

// Kinds lists the faults. A step sets exactly one. A name that starts with db_
// aims the fault at the database, and Step.Proxy aims a network fault that names no server.
type Kinds struct {
	Expire         kindOf[Expire]      `yaml:"expire" doc:"Cached keys expire now."`
	Flush          kindOf[Flush]       `yaml:"flush" doc:"Redis loses every key."`
	RedisDown      kindOf[Down]        `yaml:"redis_down" doc:"Redis is cut off; its data survives."`
	RedisKill      kindOf[Kill]        `yaml:"redis_kill" doc:"A Redis process is killed, and later started again."`
	RedisFreeze    kindOf[Freeze]      `yaml:"redis_freeze" doc:"A Redis process is stopped, with its connections open."`
	RedisFailover  kindOf[Failover]    `yaml:"redis_failover" doc:"The Sentinels promote the replica."`
	RedisLatency   kindOf[Latency]     `yaml:"redis_latency" doc:"Replies from Redis are delayed."`
	RedisBlackhole kindOf[Blackhole]   `yaml:"redis_blackhole" doc:"Nothing reaches Redis or comes back, and nothing says so."`
	RedisReset     kindOf[Reset]       `yaml:"redis_reset" doc:"Connections to Redis are reset."`
	RedisBandwidth kindOf[Bandwidth]   `yaml:"redis_bandwidth" doc:"Each connection's replies from Redis are throttled."`
	RedisMiss      kindOf[Miss]        `yaml:"redis_miss" doc:"Lookups of some keys find nothing. Nothing is written to Redis."`
	RedisError     kindOf[Refusal]     `yaml:"redis_error" doc:"Commands get an error, and do not reach Redis."`
	RedisMemory    kindOf[Memory]      `yaml:"redis_memory" doc:"The memory limit of Redis is lowered."`
	RedisBlock     kindOf[Block]       `yaml:"redis_block" doc:"KEYS * keeps Redis busy."`
	DBDown         kindOf[Down]        `yaml:"db_down" doc:"The database is cut off."`
	DBKill         kindOf[Kill]        `yaml:"db_kill" doc:"The database is killed, and later started again with its data."`
	DBFreeze       kindOf[Freeze]      `yaml:"db_freeze" doc:"The database is stopped, with its connections open."`
	DBLatency      kindOf[Latency]     `yaml:"db_latency" doc:"Replies from the database are delayed."`
	DBBlackhole    kindOf[Blackhole]   `yaml:"db_blackhole" doc:"Nothing reaches the database or comes back, and nothing says so."`
	DBReset        kindOf[Reset]       `yaml:"db_reset" doc:"Connections to the database are reset."`
	DBBandwidth    kindOf[Bandwidth]   `yaml:"db_bandwidth" doc:"Each connection's replies from the database are throttled."`
	DBCPU          kindOf[CPU]         `yaml:"db_cpu" doc:"The database keeps only a part of database.cpu."`
	Down           kindOf[Down]        `yaml:"down" doc:"The server behind a named proxy is cut off."`
	Latency        kindOf[Latency]     `yaml:"latency" doc:"Replies through a named proxy are delayed."`
	Blackhole      kindOf[Blackhole]   `yaml:"blackhole" doc:"Nothing passes a named proxy, and nothing says so."`
	Reset          kindOf[Reset]       `yaml:"reset" doc:"Connections through a named proxy are reset."`
	Bandwidth      kindOf[Bandwidth]   `yaml:"bandwidth" doc:"Each connection's replies through a named proxy are throttled."`
	ServiceRestart kindOf[Restart]     `yaml:"service_restart" doc:"The service restarts with its local caches cold."`
	MessageLoss    kindOf[MessageLoss] `yaml:"message_loss" doc:"The reference service's instances miss each other's invalidations."`
	Enable         kindOf[Enable]      `yaml:"enable" doc:"A mitigation is switched on."`
	Exec           kindOf[Exec]        `yaml:"exec" doc:"A command of yours runs, and another undoes it."`
}

// kindOf[T] is just *T, but it compiles only if T is a fault. So the line that
// lists a fault in Kinds is also the check of its methods.
type kindOf[T fault] = *T

// A fault is the settings of one kind, and what it does with them. Its methods have
// value receivers. None is optional, since the compiler cannot tell an optional method
// that is left out from one that is mistyped.
type fault interface {
	// Check rejects settings that cannot work. It is called as the scenario is read.
	Check() error
	// describe is given the name of what is hit, such as "Redis".
	describe(subject string) traits
	// apply starts the fault. It returns a nil undoFunc if nothing is left to undo.
	// An undoFunc that comes with an error is called at once.
	apply(ctx context.Context, fc faultContext) (undoFunc, error)
}

// An undoFunc ends a fault. It may return a missedError.
type undoFunc func(context.Context) error

// traits are what the timeline and the checks must know about a fault.
type traits struct {
	label       string // a few words for a plot
	needs       requirement
	once        bool          // it takes no `for`
	instant     bool          // it takes no `for`, and is recorded as taking no time
	onSentinels bool          // though not a network fault, it may be aimed at a Sentinel
	outlastsRun bool          // if undoing it fails, what it broke stays broken after the run
	extraTime   time.Duration // that applying or undoing it may take, beyond faultTimeout
	missed      error         // why it is known beforehand to hit nothing

	// supportedBy, if set, rejects a run that cannot do the fault, for a reason that needs does not cover.
	supportedBy func(Abilities) error
}

// A requirement is what a fault asks of the server that it hits. Each asks more than the one before.
type requirement int

const (
	needsNothing   requirement = iota
	needsProxy                 // any server behind a proxy
	needsOwnership             // one that we started
	needsProcess               // one that we started, and a real one
	needsReplica
)
