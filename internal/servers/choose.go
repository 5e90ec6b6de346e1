// Package servers starts Redis and the database, or connects to a user's own,
// and puts each node behind a proxy for package chaos to act on.
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/units"
)

// The modes: where a server comes from.
const (
	Local    = "local"
	Docker   = "docker"
	Embedded = "embedded"
	URL      = "url"
)

// The topologies.
const (
	Single   = "single"
	AOF      = "aof"
	Sentinel = "sentinel"
	Cluster  = "cluster"
)

// RedisSettings describes the Redis that a run starts.
type RedisSettings struct {
	Topology  string        `yaml:"topology" default:"single" enum:"single,aof,sentinel,cluster" doc:"One server; one with an append-only file; a primary, a replica and three Sentinels; or three shards."`
	MaxMemory units.Size    `yaml:"maxmemory" max:"1024GiB" doc:"The memory limit of each node. Without this there is none."`
	Eviction  string        `yaml:"eviction" default:"allkeys-lru" enum:"noeviction,allkeys-lru,allkeys-lfu,allkeys-random,volatile-lru,volatile-lfu,volatile-random,volatile-ttl" doc:"What a node does at its memory limit."`
	DownAfter time.Duration `yaml:"down_after" default:"1s" min:"200ms" max:"10m" doc:"How long a node is silent before Sentinels or other shards call it down."`
	Image     string        `yaml:"image" doc:"The image for --redis docker. The default is CACHEDRILL_REDIS_IMAGE, or else redis:7.4."`
}

// DBSettings describes the database server that a run starts.
type DBSettings struct {
	Image string `yaml:"image" doc:"The image for --db docker. The default is CACHEDRILL_DB_IMAGE, or else mariadb:11.4."`
}

func (s RedisSettings) image() string {
	return cmp.Or(s.Image, os.Getenv("CACHEDRILL_REDIS_IMAGE"), "redis:7.4")
}

func (s DBSettings) image() string {
	return cmp.Or(s.Image, os.Getenv("CACHEDRILL_DB_IMAGE"), "mariadb:11.4")
}

// custom names a setting that only a real server of ours can follow, or is "".
func (s RedisSettings) custom() string {
	switch {
	case s.Topology != "" && s.Topology != Single:
		return "redis.topology: " + s.Topology
	case s.MaxMemory > 0:
		return "redis.maxmemory"
	}
	return ""
}

// A ChoiceError is a choice that is wrong as written, rather than a server
// that is missing or would not start.
type ChoiceError struct{ error }

func badChoice(format string, args ...any) error { return ChoiceError{fmt.Errorf(format, args...)} }

// ChooseRedis turns auto, local, docker, embedded or a URL into a mode that
// can give these settings. It starts nothing, but may pull an image.
func ChooseRedis(ctx context.Context, choice string, s RedisSettings) (string, error) {
	if isURL(choice) {
		if s.custom() != "" {
			return "", badChoice("%s cannot be applied to your own Redis; use --redis local or --redis docker", s.custom())
		}
		_, err := Endpoint{URL: choice}.Options()
		if err == nil {
			_, err = spareMemory(choice)
		}
		return URL, err
	}
	mode, err := choose(ctx, choice, findRedis(), "redis", "redis-server or valkey-server", s.image())
	if mode == Embedded && s.custom() != "" {
		return "", badChoice("%s needs a real Redis, not the embedded one; install it with `make servers`, or use Docker", s.custom())
	}
	return mode, err
}

// ChooseDB is ChooseRedis for the database.
func ChooseDB(ctx context.Context, choice string, s DBSettings) (string, error) {
	if isURL(choice) {
		_, err := parseDatabaseURL(choice)
		return URL, err
	}
	return choose(ctx, choice, findDatabase(), "db", "mariadbd or mysqld", s.image())
}

func isURL(choice string) bool { return strings.Contains(choice, "://") }

func choose(ctx context.Context, choice, program, flag, programs, image string) (string, error) {
	switch choice {
	case Embedded:
		return Embedded, nil
	case Docker:
		return Docker, haveImage(ctx, image, 5*answerLimit)
	case Local:
		if program == "" {
			return "", errors.New(programs + " is not installed; `make servers` installs it")
		}
		return Local, nil
	case Auto, "":
		if program != "" {
			return Local, nil
		}
		if haveImage(ctx, image, answerLimit) == nil {
			return Docker, nil
		}
		return Embedded, ctx.Err()
	}
	// The choice is not quoted: a mistyped URL may hold a password.
	return "", badChoice("--%s takes auto, local, docker, embedded or a URL", flag)
}

// Abilities says which faults servers of these modes allow. A mode of "" or
// "none" is no server. The caller adds what the service can do.
func Abilities(redisMode string, s RedisSettings, dbMode string) chaos.Abilities {
	describe := func(mode string) chaos.Server {
		ours := mode == Local || mode == Docker || mode == Embedded
		return chaos.Server{Proxied: ours || mode == URL, Ours: ours, Embedded: mode == Embedded}
	}
	can := chaos.Abilities{Redis: describe(redisMode), Database: describe(dbMode)}
	if can.Redis.Ours {
		can.Redis.Nodes, can.Redis.Sentinels = nodeNames(s.Topology), s.Topology == Sentinel
	}
	if dbMode == Embedded {
		can.Database.Proxied = false // SQLite is a file
	}
	return can
}

// NewTargets returns what faults need to act on these servers; either may be nil.
// The caller adds the service, seed and folder.
func NewTargets(r *Redis, db *Access) *chaos.Targets {
	rig := &chaos.Targets{}
	if r != nil {
		rig.Redis, rig.Sentinel = r.nodes, r.sentinels
	}
	if db != nil {
		rig.Database = db.node
	}
	return rig
}
