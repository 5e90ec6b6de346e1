// Package docker runs servers in a container. It is the only package that
// imports Docker's client and testcontainers.
//
// EnsureImage pulls an image, and Start returns a container of it as a
// machine.Machine. All the nodes of one Redis share a container.
package docker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

// label marks our containers.
const label = "cachedrill"

// Start starts a container whose first process is a shell that reads
// from us. When we end, however that is, it reads no more and exits, which
// kills the servers it started and makes the engine remove the container.
func Start(ctx context.Context, image string, ports []int, env map[string]string) (machine.Machine, error) {
	engine, err := dialEngine(ctx)
	if err != nil {
		return nil, err
	}
	m := &containerMachine{stopped: make(chan struct{}), replies: map[int]chan string{}}
	m.cleanup.Add(engine.Close)
	// Creation is not cut short, or we would not learn what to remove.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifecycle.StartTimeout)
	defer cancel()
	removeUnstarted(creating, engine)
	created, err := engine.ContainerCreate(creating, containerOptions(image, ports, env))
	if err == nil {
		m.cleanup.Add(func() error { return remove(engine, created.ID) })
		err = attachAndStart(ctx, engine, created.ID, m)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a container of %s: %w", image, err), m.Close())
	}
	m.engine, m.id, m.cgroup = engine, created.ID, findCgroup(ctx, engine, created.ID)
	return m, nil
}

// containerOptions describes the container to the engine itself. One made by
// testcontainers would need its reaper, which can only be turned off for the
// whole process.
func containerOptions(image string, ports []int, env map[string]string) client.ContainerCreateOptions {
	config := &container.Config{
		Image: image, Entrypoint: []string{"sh"}, Cmd: []string{"-s"}, Labels: map[string]string{label: "server"},
		OpenStdin: true, StdinOnce: true, AttachStdin: true, ExposedPorts: network.PortSet{},
	}
	for name, value := range env {
		config.Env = append(config.Env, name+"="+value)
	}
	// Each port has the same number outside, so the addresses that nodes
	// announce to each other hold for us too.
	host := &container.HostConfig{PortBindings: network.PortMap{}, AutoRemove: true}
	for _, port := range ports {
		number := strconv.Itoa(port)
		inside := network.MustParsePort(number + "/tcp")
		config.ExposedPorts[inside] = struct{}{}
		host.PortBindings[inside] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: number}}
	}
	return client.ContainerCreateOptions{Config: config, HostConfig: host}
}

func attachAndStart(ctx context.Context, engine *client.Client, id string, m *containerMachine) error {
	streams := client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	attached, err := engine.ContainerAttach(ctx, id, streams)
	if err != nil {
		return err
	}
	m.attach(attached.Conn, attached.Reader)
	_, err = engine.ContainerStart(ctx, id, client.ContainerStartOptions{})
	return err
}

// remove returns once the container is gone, whoever removed it: the engine
// starts to as soon as the shell ends.
func remove(engine *client.Client, id string) error {
	return lifecycle.Retry(context.Background(), 3*lifecycle.CloseTimeout, func(ctx context.Context) error {
		_, err := engine.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if errdefs.IsNotFound(err) {
			return nil
		}
		return err
	})
}

// removeUnstarted clears up after a SIGKILL that fell between the creation of
// a container and its start. It is a courtesy, so errors are ignored.
func removeUnstarted(ctx context.Context, engine *client.Client) {
	filters := make(client.Filters).Add("label", label+"=server").Add("status", "created")
	found, _ := engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	for _, c := range found.Items {
		if time.Since(time.Unix(c.Created, 0)) > 2*lifecycle.StartTimeout {
			_, _ = engine.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
		}
	}
}
