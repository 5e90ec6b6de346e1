package docker

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"
)

const (
	// AnswerTimeout is how long an engine has to answer.
	AnswerTimeout = 4 * time.Second
	pullTimeout   = 10 * time.Minute
)

// EnsureImage pulls the image if it is not here. It gives up if the download
// has not begun within registryTimeout.
func EnsureImage(ctx context.Context, image string, registryTimeout time.Duration) error {
	engine, err := dialEngine(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	giveUp := time.AfterFunc(registryTimeout, cancel)
	defer giveUp.Stop()
	if _, err := engine.ImageInspect(ctx, image); err == nil {
		return nil
	}
	pull, err := engine.ImagePull(ctx, image, client.ImagePullOptions{})
	answeredInTime := giveUp.Stop()
	if !answeredInTime {
		err = fmt.Errorf("no answer in %s", registryTimeout)
	}
	if err == nil {
		err = pull.Wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("the image %s is not here and could not be pulled; try `docker pull %[1]s`: %w", image, err)
	}
	return nil
}
