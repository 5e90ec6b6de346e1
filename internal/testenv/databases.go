package testenv

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startTimeout allows for a loaded machine.
const startTimeout = 2 * time.Minute

// PostgreSQL starts a server that lasts as long as the test, and returns its address. The user
// postgres needs no password, and pg_stat_statements is loaded but not created. Settings are name=value.
func PostgreSQL(t testing.TB, settings ...string) string {
	t.Helper()
	bin := filepath.Dir(findServer(t, "postgres", "/usr/lib/postgresql/*/bin", "/opt/homebrew/opt/postgresql*/bin"))
	s := newServer(t)
	s.run(filepath.Join(bin, "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-N", "-E", "UTF8", "--locale=C")
	argv := []string{filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F"}
	for _, setting := range append([]string{"shared_preload_libraries=pg_stat_statements"}, settings...) {
		argv = append(argv, "-c", setting)
	}
	// SIGQUIT ends its children too, and frees its shared memory.
	return s.serve(argv, "ready to accept connections", "QUIT")
}

// MariaDB starts a server that lasts as long as the test, and returns its address.
// It has no database and no accounts, and lets anyone in.
func MariaDB(t testing.TB, flags ...string) string {
	t.Helper()
	program := findServer(t, "mariadbd", "/usr/sbin", "/usr/libexec")
	s := newServer(t)
	argv := append([]string{
		program, "--no-defaults", "--datadir=" + s.dir, "--tmpdir=" + s.dir, "--socket=socket", "--pid-file=pid",
		"--bind-address=127.0.0.1", "--port=" + s.port, "--skip-grant-tables", "--skip-name-resolve",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
	}, flags...)
	return s.serve(argv, "ready for connections", "KILL")
}

// findServer looks on PATH, and then in the folders where packages keep a server off it.
func findServer(t testing.TB, program string, folders ...string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return Must(filepath.EvalSymlinks(path))
	}
	for _, folder := range folders {
		if found := Must(filepath.Glob(filepath.Join(folder, program))); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Missing(t, program+" is not installed")
	return ""
}

// A server is a folder and a port, and the user whose programs use them.
type server struct {
	t         testing.TB
	dir, port string
	user      *syscall.Credential // nil unless the tests run as root, which PostgreSQL refuses
}

func newServer(t testing.TB) *server {
	dir := Must(os.MkdirTemp("", "cachedrill-test-")) //nolint:usetesting // another user could not enter t.TempDir
	s := &server{t: t, dir: dir}
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	if os.Geteuid() == 0 {
		nobody := Must(user.Lookup("nobody"))
		uid, gid := Must(strconv.Atoi(nobody.Uid)), Must(strconv.Atoi(nobody.Gid))
		NoError(t, os.Chown(s.dir, uid, gid))
		s.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	_, s.port, _ = strings.Cut(listener.Addr().String(), ":")
	return s
}

func (s *server) command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

func (s *server) run(argv ...string) {
	s.t.Helper()
	if output, err := s.command(s.t.Context(), argv).CombinedOutput(); err != nil {
		s.t.Fatalf("running %s: %v\n%s", argv[0], err, output)
	}
}

// serve returns the server's address once it has logged that it is ready.
func (s *server) serve(argv []string, ready, stopSignal string) string {
	s.t.Helper()
	log := Must(os.Create(filepath.Join(s.t.TempDir(), "log")))
	defer log.Close()
	// The server is stopped when its input closes, so that it does not outlive a test that panics or is killed.
	script := `exec 3<&0; (read -r _ <&3; kill -` + stopSignal + ` $$) & exec "$@"`
	cmd := s.command(s.t.Context(), append([]string{"/bin/sh", "-c", script, "sh"}, argv...))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = Must(cmd.StdinPipe()).Close
	NoError(s.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it is ended by a signal
	}()
	s.t.Cleanup(func() { <-exited })

	timeout := time.After(startTimeout)
	for !bytes.Contains(Must(os.ReadFile(log.Name())), []byte(ready)) {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-timeout:
		}
		s.t.Fatalf("%s did not start:\n%s", argv[0], Must(os.ReadFile(log.Name())))
	}
	return "127.0.0.1:" + s.port
}
