package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/servers/local"
)

// stubs writes shell scripts, by name, into a new folder.
func stubs(t *testing.T, scripts map[string]string) string {
	dir := t.TempDir()
	for name, script := range scripts {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return dir
}

func TestMakeServersInstallsOnlyWhatIsMissing(t *testing.T) {
	const apt = "apt-get update -qq\napt-get install -y -qq --no-remove --no-upgrade "
	for _, c := range []struct{ system, installed, want string }{
		{"Linux", "valkey-server mysqld", ""},
		{"Linux", "mysqld", apt + "redis-server\n"},
		{"Linux", "redis-server", apt + "mariadb-server\n"},
		{"Darwin", "mysqld", "brew install redis\n"},
		{"Darwin", "valkey-server", "brew install mariadb\n"},
	} {
		scripts := map[string]string{
			"uname": "echo " + c.system, "id": "echo 0", "env": `shift; "$@"`,
			"apt-get": `echo apt-get "$@" >&2`, "brew": `echo brew "$@" >&2`,
		}
		for _, name := range strings.Fields(c.installed) {
			scripts[name] = ""
		}
		var ran strings.Builder
		cmd := exec.Command("/bin/sh", "../../scripts/install-servers")
		cmd.Env, cmd.Stderr = []string{"PATH=" + stubs(t, scripts), "SERVER_DIRS="}, &ran
		check(t, cmd.Run())
		if ran.String() != c.want {
			t.Errorf("%s with %s ran %q, want %q", c.system, c.installed, ran.String(), c.want)
		}
	}
}

func TestMySQLIsNeverToldToSkipResolvingNames(t *testing.T) {
	t.Setenv("PATH", stubs(t, map[string]string{"mysqld": "echo 'mysqld  Ver 8.4.3 (MySQL Community Server - GPL)'"}))
	argv := must(local.InstallDatabase(t.Context(), t.TempDir(), tuning(3306)))
	if slices.ContainsFunc(argv, func(flag string) bool { return strings.Contains(flag, "name-resolve") }) {
		t.Errorf("root@localhost could not log in to %q", argv)
	}
}
