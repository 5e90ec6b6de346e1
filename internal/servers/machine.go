package servers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A machine is where real servers run: this one, or a container. Each server
// has a folder on it, and the same loopback address inside as outside.
type machine interface {
	// prepare makes a folder and writes files in it, by name.
	prepare(ctx context.Context, folder string, files map[string]string) error
	launch(ctx context.Context, folder string, argv []string) (child, error)
	Close() error
}

// A child is a program running on a machine.
type child interface {
	// signal returns once the signal is sent; for SIGKILL, once the child is gone.
	signal(ctx context.Context, sig syscall.Signal) error
	Exited() <-chan struct{}
	Output() string
}

type localMachine struct{ *TempDir }

func (m localMachine) prepare(_ context.Context, folder string, files map[string]string) error {
	if err := os.Mkdir(filepath.Join(m.Path, folder), 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(m.Path, folder, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (m localMachine) launch(_ context.Context, folder string, argv []string) (child, error) {
	p, err := Spawn(argv, nil, filepath.Join(m.Path, folder))
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) signal(_ context.Context, sig syscall.Signal) error {
	if sig == syscall.SIGKILL {
		p.Kill()
		return nil
	}
	return p.cmd.Process.Signal(sig)
}

// findProgram returns the first of the programs that is installed, or "".
func findProgram(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func findRedis() string { return findProgram("redis-server", "valkey-server") }

// findDatabase also looks where Debian, Red Hat, Oracle's installer and
// Homebrew's versioned formulae keep the server off PATH. So does `make servers`.
func findDatabase() string {
	places := []string{"mariadbd", "mysqld"}
	for _, dir := range []string{
		"/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin", "/opt/homebrew/opt/m*@*/bin", "/usr/local/opt/m*@*/bin",
	} {
		for _, name := range []string{"mariadbd", "mysqld"} {
			found, _ := filepath.Glob(filepath.Join(dir, name)) // the patterns are well formed
			places = append(places, found...)
		}
	}
	return findProgram(places...)
}

// openMachine returns this machine, or a container with the ports published.
func openMachine(ctx context.Context, mode, image string, ports []int, env map[string]string) (machine, error) {
	if mode == Docker {
		return startContainer(ctx, image, ports, env)
	}
	dir, err := NewTempDir()
	return localMachine{dir}, err
}
