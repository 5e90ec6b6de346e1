package servers

import (
	"context"
	"fmt"
	"slices"
)

// AutoRedis returns the first mode in which a Redis of each of the settings
// really starts. It tells skipped of each one that is there and will not.
func AutoRedis(ctx context.Context, settings []RedisSettings, skipped func(error)) (string, error) {
	present := func(mode string) bool {
		if mode == Local {
			return findRedis() != ""
		}
		return !slices.ContainsFunc(settings, func(s RedisSettings) bool {
			return haveImage(ctx, s.DockerImage(), answerLimit) != nil
		})
	}
	return firstThatStarts(ctx, "Redis", present, skipped, func(mode string) error {
		for i, s := range settings {
			if slices.Contains(settings[:i], s) {
				continue
			}
			r, err := StartRedis(ctx, mode, s, "")
			if err != nil {
				return err
			}
			if err := r.Close(); err != nil {
				return err
			}
		}
		return nil
	})
}

// AutoDB starts the first database that will. It tells skipped of each one that is there and will not.
func AutoDB(ctx context.Context, s DBSettings, skipped func(error)) (d *Database, err error) {
	present := func(mode string) bool {
		if mode == Local {
			return findDatabase() != ""
		}
		return haveImage(ctx, s.DockerImage(), answerLimit) == nil
	}
	_, err = firstThatStarts(ctx, "database", present, skipped, func(mode string) (err error) {
		d, err = StartDB(ctx, mode, s)
		return err
	})
	return d, err
}

func firstThatStarts(
	ctx context.Context, server string, present func(mode string) bool, skipped func(error), start func(mode string) error,
) (string, error) {
	var failures []error
	for _, mode := range []string{Local, Docker} {
		if !present(mode) {
			continue
		}
		err := start(mode)
		if err == nil {
			return mode, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		failure := fmt.Errorf("the %s %s will not start, so auto moves on: %w", mode, server, err)
		skipped(failure)
		failures = append(failures, failure)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	err := start(Embedded)
	if err == nil {
		return Embedded, nil
	}
	if len(failures) > 0 {
		// The choice was sound, and the machine is at fault.
		return "", fmt.Errorf("no %s will start for this scenario: %v", server, err) //nolint:errorlint // not a ChoiceError
	}
	return "", err
}
