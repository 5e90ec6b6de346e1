// Package servers starts Redis and the database, or connects to a user's own,
// and puts each node behind a proxy for package chaos to act on.
package servers

import (
	"context"
	"errors"
	"strings"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// custom names a setting that only a real server of ours can follow, or is "".
func custom(s RedisSettings) string {
	switch {
	case s.Topology != "" && s.Topology != Single:
		return "redis.topology: " + s.Topology
	case s.MaxMemory > 0:
		return "redis.maxmemory"
	}
	return ""
}

var badChoice = spec.BadChoice

// ChooseRedis turns auto, local, docker, embedded or a URL into a mode that
// can give these settings. It starts nothing, but may pull an image.
func ChooseRedis(ctx context.Context, choice string, s RedisSettings) (string, error) {
	if isURL(choice) {
		if custom(s) != "" {
			return "", badChoice("%s cannot be applied to your own Redis; use --redis local or --redis docker", custom(s))
		}
		_, err := Endpoint{URL: choice}.Options()
		if err == nil {
			_, err = spareMemory(choice)
		}
		return URL, err
	}
	mode, err := choose(ctx, choice, findRedis(), "redis", "redis-server or valkey-server", s.DockerImage())
	if mode == Embedded && custom(s) != "" {
		return "", badChoice("%s needs a real Redis, not the embedded one; install it with `make servers`, or use Docker", custom(s))
	}
	return mode, err
}

// ChooseDB is ChooseRedis for the database.
func ChooseDB(ctx context.Context, choice string, s DBSettings) (string, error) {
	if isURL(choice) {
		_, err := parseDatabaseURL(choice)
		return URL, err
	}
	return choose(ctx, choice, findDatabase(), "db", "mariadbd or mysqld", s.DockerImage())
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
