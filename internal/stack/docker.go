package stack

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"
)

const (
	// answerLimit is how long an engine has to answer, and a registry under auto.
	answerLimit = 4 * time.Second
	pullLimit   = 10 * time.Minute
	// label marks our containers.
	label = "cachedrill"
)

// quiet guards the setting of the logger, which testcontainers keeps in a global.
var quiet sync.Once

// dialEngine finds the engine as testcontainers does.
func dialEngine(ctx context.Context) (engine *testcontainers.DockerClient, err error) {
	defer func() {
		if cause := recover(); cause != nil { // how testcontainers may say "no engine"
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("no Docker engine answers: %w", err)
		}
	}()
	quiet.Do(func() { tclog.SetDefault(tclog.NewNoopLogger()) })
	// Our containers remove themselves, so Ryuk and its image are not needed.
	if _, set := os.LookupEnv("TESTCONTAINERS_RYUK_DISABLED"); !set {
		if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	if engine, err = testcontainers.NewDockerClientWithOpts(ctx); err != nil {
		return nil, err
	}
	if _, err := engine.Ping(ctx, client.PingOptions{}); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return engine, nil
}

// haveImage pulls the image if it is not here. testcontainers would retry a
// pull that cannot work for minutes; this gives up if the download has not
// begun within patience.
func haveImage(ctx context.Context, image string, patience time.Duration) error {
	engine, err := dialEngine(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	ctx, cancel := context.WithTimeout(ctx, pullLimit)
	defer cancel()
	impatience := time.AfterFunc(patience, cancel)
	defer impatience.Stop()
	if _, err := engine.ImageInspect(ctx, image); err == nil {
		return nil
	}
	pull, err := engine.ImagePull(ctx, image, client.ImagePullOptions{})
	if !impatience.Stop() {
		err = fmt.Errorf("no answer in %s", patience)
	}
	if err == nil {
		err = pull.Wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("the image %s is not here and could not be pulled; try `docker pull %[1]s`: %w", image, err)
	}
	return nil
}

// startContainer starts a container whose first process is a shell that reads
// from us. When we end, however that is, it reads no more and exits, which
// kills the servers it started and makes the engine remove the container.
func startContainer(ctx context.Context, image string, ports []int, env map[string]string) (machine, error) {
	engine, err := dialEngine(ctx)
	if err != nil {
		return nil, err
	}
	sh := newShell()
	sh.cleanup.add(engine.Close)
	// Creation is not cut short, or we would not learn what to remove.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), startLimit)
	defer cancel()
	removeUnstarted(creating, engine)
	box, err := testcontainers.GenericContainer(creating, testcontainers.GenericContainerRequest{ContainerRequest: containerRequest(image, ports, env)})
	if err == nil {
		sh.cleanup.add(func() error { return remove(engine, box) })
		err = attachAndStart(ctx, engine, box, sh)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a container of %s: %w", image, err), sh.Close())
	}
	return sh, nil
}

func containerRequest(image string, ports []int, env map[string]string) testcontainers.ContainerRequest {
	request := testcontainers.ContainerRequest{
		Image: image, Env: env, Entrypoint: []string{"sh"}, Cmd: []string{"-s"}, Labels: map[string]string{label: "server"},
		ConfigModifier: func(c *container.Config) { c.OpenStdin, c.StdinOnce, c.AttachStdin = true, true, true },
	}
	// Each port has the same number outside, so the addresses that nodes
	// announce to each other hold for us too.
	bindings := network.PortMap{}
	for _, port := range ports {
		number := strconv.Itoa(port)
		request.ExposedPorts = append(request.ExposedPorts, number+"/tcp")
		bindings[network.MustParsePort(number+"/tcp")] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: number}}
	}
	request.HostConfigModifier = func(c *container.HostConfig) { c.PortBindings, c.AutoRemove = bindings, true }
	return request
}

func attachAndStart(ctx context.Context, engine *testcontainers.DockerClient, box testcontainers.Container, sh *shell) error {
	attached, err := engine.ContainerAttach(ctx, box.GetContainerID(), client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	sh.attach(attached.Conn, attached.Reader)
	return box.Start(ctx)
}

// remove returns once the container is gone, whoever removed it: the engine
// starts to as soon as the shell ends.
func remove(engine *testcontainers.DockerClient, box testcontainers.Container) error {
	return await(context.Background(), 3*closeLimit, func(ctx context.Context) error {
		_, err := engine.ContainerRemove(ctx, box.GetContainerID(), client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if errdefs.IsNotFound(err) {
			return nil
		}
		return err
	})
}

// removeUnstarted clears up after a SIGKILL that fell between the creation of
// a container and its start. It is a courtesy, so errors are ignored.
func removeUnstarted(ctx context.Context, engine *testcontainers.DockerClient) {
	filters := make(client.Filters).Add("label", label+"=server").Add("status", "created")
	found, _ := engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	for _, c := range found.Items {
		if time.Since(time.Unix(c.Created, 0)) > 2*startLimit {
			_, _ = engine.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
		}
	}
}
