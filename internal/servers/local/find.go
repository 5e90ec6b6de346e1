package local

import (
	"os/exec"
	"path/filepath"
)

// findProgram returns the first of the programs that is installed, or "".
func findProgram(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// FindRedis returns the path of a Redis server, or "".
func FindRedis() string { return findProgram("redis-server", "valkey-server") }

// FindDatabase returns the path of a MariaDB or MySQL server, or "". Like `make servers`, it also looks
// where Debian, Red Hat, Oracle's installer and Homebrew's versioned formulae keep the server off PATH.
func FindDatabase() string {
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
