package servers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// These libraries are slow to compile, and each package that can reach
// go-redis's types compiles thousands of its generic methods again.
func TestHeavyLibrariesStayWhereTheyAreNeeded(t *testing.T) {
	testenv.Need(t, "go")
	heavy := []string{"go-redis", "testcontainers-go", "moby/moby", "miniredis", "modernc.org/sqlite"}
	for pkg, allowed := range map[string][]string{
		"../../chaos/...":  nil,
		"./spec":           nil,
		"./local":          nil,
		"./meter":          nil,
		"./external":       {"go-redis"},
		"./embedded":       {"miniredis", "modernc.org/sqlite"},
		"./docker":         {"testcontainers-go", "moby/moby"},
		"../../scenarios":  {"go-redis"}, // through the reference service's settings
		"../analysis/plan": {"go-redis"},
	} {
		deps := string(must(exec.Command("go", "list", "-deps", pkg).Output()))
		for _, library := range heavy {
			if strings.Contains(deps, library) && !slices.Contains(allowed, library) {
				t.Errorf("%s depends on %s", pkg, library)
			}
		}
	}
}
