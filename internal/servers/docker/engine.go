package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"
)

var testcontainersAllowed atomic.Bool

// UseTestcontainers lets testcontainers find the Docker engine, so that its
// properties file counts. It keeps its logger, its settings and what it found,
// a failure included, for the whole process, so a library must not call this.
func UseTestcontainers() {
	tclog.SetDefault(tclog.NewNoopLogger())
	testcontainersAllowed.Store(true)
}

// dialEngine returns a client of a Docker engine that answers.
func dialEngine(ctx context.Context) (*client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	find := engineFromEnvironment
	if testcontainersAllowed.Load() {
		find = engineFromTestcontainers
	}
	engine, err := find(ctx)
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers: %w", err)
	}
	if _, err := engine.Ping(ctx, client.PingOptions{}); err != nil {
		return nil, errors.Join(fmt.Errorf("no Docker engine answers: %w", err), engine.Close())
	}
	return engine, nil
}

func engineFromTestcontainers(ctx context.Context) (_ *client.Client, err error) {
	defer func() {
		if cause := recover(); cause != nil { // how testcontainers may say "no engine"
			err = fmt.Errorf("%v", cause)
		}
	}()
	engine, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return nil, err
	}
	return engine.Client, nil
}

// engineFromEnvironment takes DOCKER_HOST, or else the first of the usual sockets that exists.
func engineFromEnvironment(context.Context) (*client.Client, error) {
	if os.Getenv(client.EnvOverrideHost) != "" {
		return client.New(client.FromEnv)
	}
	home, _ := os.UserHomeDir() // without one, its sockets are not found
	for _, dir := range []string{
		"/var/run", os.Getenv("XDG_RUNTIME_DIR"), home + "/.docker/run", home + "/.docker/desktop",
		fmt.Sprint("/run/user/", os.Getuid()),
	} {
		socket := filepath.Join("/", dir, "docker.sock")
		if _, err := os.Stat(socket); err == nil {
			return client.New(client.FromEnv, client.WithHost("unix://"+socket))
		}
	}
	return nil, errors.New("there is no docker.sock, and DOCKER_HOST is not set")
}
