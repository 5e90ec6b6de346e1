package servers

import (
	"context"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// realModes are those that auto prefers to Embedded, in order.
var realModes = []string{spec.Local, spec.Docker}

// AutoRedis returns the first mode in which a Redis of each of the settings
// really starts. It calls skipped for each that is present but fails.
func AutoRedis(ctx context.Context, settings []spec.Redis, skipped func(error)) (string, error) {
	present := func(mode string) bool {
		return !slices.ContainsFunc(settings, func(s spec.Redis) bool { return !redisSoftware(s).available(ctx, mode) })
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

// AutoDB starts the first database that will. It calls skipped for each that is present but fails.
func AutoDB(ctx context.Context, s spec.Database, skipped func(error)) (d *Database, err error) {
	present := func(mode string) bool { return databaseSoftware(s).available(ctx, mode) }
	_, err = firstThatStarts(ctx, "database", present, skipped, func(mode string) (err error) {
		d, err = StartDB(ctx, mode, s)
		return err
	})
	return d, err
}

// firstThatStarts tries each real mode that is present, and then Embedded.
func firstThatStarts(
	ctx context.Context, server string,
	present func(mode string) bool, skipped func(error), start func(mode string) error,
) (string, error) {
	anyFailed := false
	for _, mode := range realModes {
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
		skipped(fmt.Errorf("the %s %s will not start, so auto moves on: %w", mode, server, err))
		anyFailed = true
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	err := start(spec.Embedded)
	if err == nil {
		return spec.Embedded, nil
	}
	if anyFailed {
		// The choice was sound, and the machine is at fault.
		return "", fmt.Errorf("no %s will start for this scenario: %v", server, err) //nolint:errorlint // not a ChoiceError
	}
	return "", err
}
