package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// InstallDatabase installs an empty database in dir, and returns the command that serves it with these flags.
func InstallDatabase(ctx context.Context, dir string, flags []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lifecycle.StartTimeout)
	defer cancel()
	// MySQL installs itself only in an empty folder, so its temporary files go beside it.
	scratch := filepath.Dir(dir)
	program := FindDatabase()
	version, err := exec.CommandContext(ctx, program, "--no-defaults", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("running %s --version: %w", program, err)
	}
	// The socket's path is relative because a whole one may be too long.
	argv := append([]string{
		program, "--no-defaults", "--datadir=" + dir, "--tmpdir=" + scratch, "--secure-file-priv=" + dir,
		"--socket=socket", "--pid-file=pid", "--bind-address=127.0.0.1",
	}, flags...)
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	// MySQL's only user is root@localhost, which 127.0.0.1 matches only by name.
	// So it must not see --skip-name-resolve at all: even with =OFF, that flag
	// turns resolving off.
	install, serve := "--initialize-insecure", []string(nil)
	if strings.Contains(string(version), "MariaDB") {
		// It runs without its system tables, which take seconds to install. The
		// empty bootstrap writes out files that a kill would otherwise corrupt.
		install, serve = "--bootstrap", []string{"--skip-grant-tables", "--skip-name-resolve"}
	}
	installer, err := Spawn(append(argv, install), nil, dir)
	if err != nil {
		return nil, err
	}
	defer installer.Kill()
	defer context.AfterFunc(ctx, installer.Kill)()
	if err := installer.Err(); err != nil {
		return nil, fmt.Errorf("initializing the database: %w; its last output:\n%s", err, installer.Output())
	}
	return append(argv, serve...), nil
}
