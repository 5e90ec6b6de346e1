package servers

import (
	"context"
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/docker"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

const (
	// registryTimeout is how long a registry has to answer when the user asked for Docker.
	registryTimeout = 20 * time.Second
	// localStartTimeout is for a server that has nothing to install.
	localStartTimeout = 30 * time.Second
)

// settingForRealServer names a setting that only a real Redis that we start can follow, or is "".
func settingForRealServer(s spec.Redis) string {
	switch {
	case s.Topology != "" && s.Topology != spec.Single:
		return "redis.topology: " + s.Topology
	case s.MaxMemory > 0:
		return "redis.maxmemory"
	}
	return ""
}

// ChooseRedis turns local, docker, embedded or a URL into a mode that can give these
// settings. It starts nothing, but may pull an image. For auto, see AutoRedis.
func ChooseRedis(ctx context.Context, choice string, s spec.Redis) (string, error) {
	setting := settingForRealServer(s)
	if endpoint.IsURL(choice) {
		if setting != "" {
			return "", spec.BadChoice("%s cannot be applied to your own Redis; "+
				"use --redis local or --redis docker", setting)
		}
		err := endpoint.CheckRedis(choice)
		if err == nil {
			_, err = external.SpareMemory(choice)
		}
		return spec.URL, err
	}
	mode, err := redisSoftware(s).choose(ctx, choice)
	if mode == spec.Embedded && setting != "" {
		return "", spec.BadChoice("%s needs a real Redis, not the embedded one; "+
			"install it with `make servers`, or use Docker", setting)
	}
	return mode, err
}

// ChooseDB is ChooseRedis for the database.
func ChooseDB(ctx context.Context, choice string, s spec.Database) (string, error) {
	if endpoint.IsURL(choice) {
		_, err := endpoint.ParseDatabase(choice)
		return spec.URL, err
	}
	return databaseSoftware(s).choose(ctx, choice)
}

// A software is Redis or the database, as far as choosing a mode goes.
type software struct {
	flag     string // that chooses its mode
	programs string // their names, for a message
	path     string // of the one that is installed, or ""
	image    string
}

func redisSoftware(s spec.Redis) software {
	return software{"redis", "redis-server or valkey-server", local.FindRedis(), s.DockerImage()}
}

func databaseSoftware(s spec.Database) software {
	return software{"db", "mariadbd or mysqld", local.FindDatabase(), s.DockerImage()}
}

// available reports whether auto may try Local or Docker. It waits only briefly for a registry.
func (s software) available(ctx context.Context, mode string) bool {
	if mode == spec.Local {
		return s.path != ""
	}
	return docker.EnsureImage(ctx, s.image, docker.AnswerTimeout) == nil
}

func (s software) choose(ctx context.Context, choice string) (string, error) {
	switch choice {
	case spec.Embedded:
		return spec.Embedded, nil
	case spec.Docker:
		return spec.Docker, docker.EnsureImage(ctx, s.image, registryTimeout)
	case spec.Local:
		if s.path == "" {
			return "", errors.New(s.programs + " is not installed; `make servers` installs it")
		}
		return spec.Local, nil
	}
	// The choice is not quoted: a mistyped URL may hold a password.
	return "", spec.BadChoice("--%s takes auto, local, docker, embedded or a URL", s.flag)
}

// openMachine returns this machine, or a container with the ports published.
func openMachine(ctx context.Context, mode, image string, ports []int, env map[string]string) (machine.Machine, error) {
	if mode == spec.Docker {
		return docker.Start(ctx, image, ports, env)
	}
	dir, err := local.NewTempDir()
	return local.Machine{TempDir: dir}, err
}
