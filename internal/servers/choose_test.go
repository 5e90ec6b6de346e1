package servers

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// Choosing connects to no URL.
func TestBadChoices(t *testing.T) {
	for choice, want := range map[string]string{
		":hunter2@127.0.0.1:1":                   "takes auto, local",
		"redis://":                               "not of the form",
		"http://:hunter2@127.0.0.1:1":            "not of the form",
		"redis://:hunter2%@127.0.0.1:1":          "not of the form",
		"redis://:a/hunter2@127.0.0.1:1":         "not of the form",
		"redis://app:1/hunter2@127.0.0.1:1":      "not of the form",
		"redis://app:1?hunter2@127.0.0.1:1":      "not of the form",
		"redis://app:1#hunter2@127.0.0.1:1":      "not of the form",
		"redis://:hunter2@127.0.0.1:1/x":         "database number",
		"redis://:hunter2@127.0.0.1:1?master=it": "unexpected option: master",
	} {
		_, err := ChooseRedis(t.Context(), choice, spec.Redis{})
		wantError(t, err, want)
		if !errors.As(err, &spec.ChoiceError{}) {
			t.Errorf("%s: %v is not a ChoiceError", choice, err)
		}
	}
	for choice, want := range map[string]string{
		"root:hunter2@tcp(127.0.0.1:1)/shop":             "takes auto, local",
		"mysql://root:hunter2@127.0.0.1:1":               "names no database",
		"mysql://root:hunter2@127.0.0.1:1/shop?tls=nope": "unknown config name",
		"mysql://root@127.0.0.1:1/shop?password=hunter2": "before the host",
	} {
		_, err := ChooseDB(t.Context(), choice, spec.Database{})
		wantError(t, err, want)
	}
	_, err := ChooseRedis(t.Context(), spec.Embedded, spec.Redis{Topology: spec.Cluster})
	wantError(t, err, "needs a real Redis")
	_, err = ChooseRedis(t.Context(), "redis://127.0.0.1:1", spec.Redis{MaxMemory: 1})
	wantError(t, err, "cannot be applied to your own Redis")
}

// firstPresent is the mode that auto comes to if every Redis that is present starts.
func firstPresent(ctx context.Context, s spec.Redis) (string, error) {
	present := func(mode string) bool { return redisSoftware(s).available(ctx, mode) }
	return firstThatStarts(ctx, "Redis", present, nil, func(string) error { return nil })
}

func TestAutoFallsThrough(t *testing.T) {
	need(t, spec.Docker, "", spec.Redis{}.DockerImage())
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	missing := spec.Redis{Image: strings.TrimPrefix(registry.URL, "http://") + "/missing"}

	dir := t.TempDir()
	t.Setenv("PATH", dir)
	auto := func(s spec.Redis, want string) {
		t.Helper()
		if got := must(firstPresent(t.Context(), s)); got != want {
			t.Errorf("chose %s, want %s", got, want)
		}
	}
	auto(spec.Redis{}, spec.Docker)
	auto(missing, spec.Embedded)
	_, err := ChooseRedis(t.Context(), spec.Docker, missing)
	wantError(t, err, "could not be pulled")
	_, err = ChooseRedis(t.Context(), spec.Local, missing)
	wantError(t, err, "make servers")
	check(t, os.WriteFile(filepath.Join(dir, "valkey-server"), nil, 0o700))
	auto(missing, spec.Local)
}

func TestAutoDoesNotWaitForAStuckEngine(t *testing.T) {
	t.Parallel()
	engine := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer engine.Close()
	cmd := childInRole("chooser")
	cmd.Env = append(cmd.Env, "PATH=", "DOCKER_HOST=tcp://"+engine.Listener.Addr().String())
	if got := string(must(cmd.Output())); got != spec.Embedded+"\n" {
		t.Errorf("chose %q", got)
	}
}
