package cachedrill_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// dependencies lists the import paths of the packages and of all that they import, one to a line.
func dependencies(t *testing.T, packages string) string {
	t.Helper()
	testenv.Need(t, "go")
	out, err := exec.Command("go", "list", "-deps", packages).CombinedOutput()
	if err != nil {
		t.Fatalf("listing %s: %v\n%s", packages, err, out)
	}
	return string(out)
}

func TestDataGoesOneWay(t *testing.T) {
	const module = "github.com/cachedrill/cachedrill/"
	for packages, forbidden := range map[string][]string{
		"./loadgen/...":           {"target", "chaos"},
		"./target/...":            {"loadgen", "chaos"},
		"./chaos/...":             {"loadgen", "target"},
		"./internal/runner":       {"report"},
		"./internal/study":        {"report"},
		"./internal/analysis/...": {"report", "internal/runner", "internal/system"},
	} {
		imported := dependencies(t, packages)
		for _, other := range forbidden {
			if strings.Contains(imported, module+other) {
				t.Errorf("%s depends on %s", packages, other)
			}
		}
	}
}

// These libraries are slow to compile, and each package that can reach
// go-redis's types compiles thousands of its generic methods again.
func TestHeavyLibrariesStayWhereTheyAreNeeded(t *testing.T) {
	heavy := []string{"go-redis", "testcontainers-go", "moby/moby", "miniredis", "modernc.org/sqlite"}
	for packages, allowed := range map[string][]string{
		"./chaos/...":                 nil,
		"./loadgen/...":               nil,
		"./record":                    nil,
		"./internal/servers/spec":     nil,
		"./internal/servers/local":    nil,
		"./internal/servers/meter":    nil,
		"./internal/servers/external": {"go-redis"},
		"./internal/servers/embedded": {"miniredis", "modernc.org/sqlite"},
		"./internal/servers/docker":   {"testcontainers-go", "moby/moby"},
		"./scenarios":                 {"go-redis"}, // through the reference service's settings
		"./internal/analysis/plan":    {"go-redis"},
	} {
		imported := dependencies(t, packages)
		for _, library := range heavy {
			if strings.Contains(imported, library) && !slices.Contains(allowed, library) {
				t.Errorf("%s depends on %s", packages, library)
			}
		}
	}
}
