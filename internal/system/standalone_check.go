package system

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
)

// Check finds what would stop the first shard from managing the service. The other shards
// manage nothing, and may lack the programs. Check has found every variable by now.
func (s *standalone) Check() error {
	if !s.isFirstShard() {
		return nil
	}
	if _, err := prometheusURLs(s.target.Metrics); err != nil {
		return s.variant.ErrorAt(err, "target", "metrics", "prometheus")
	}
	t := s.target
	return cmp.Or(
		s.checkDir(),
		s.checkCommand("reset", t.Reset),
		s.checkCommand("command", t.Command),
		s.checkCommand("stop", t.Stop),
		s.checkAddress(t.Ready, checkWebAddress, "target", "ready"),
		s.checkAddress(t.Metrics.Redis, endpoint.CheckRedis, "target", "metrics", "redis"),
		s.checkAddress(t.Metrics.Database, endpoint.CheckMeteredDatabase, "target", "metrics", "database"),
		s.checkRedisUpstream(),
	)
}

// checkDir refuses a folder in which the target's commands could not run.
func (s *standalone) checkDir() error {
	if len(s.target.Command)+len(s.target.Reset) == 0 {
		return nil
	}
	info, err := os.Stat(cmp.Or(s.target.Dir, "."))
	if err != nil || !info.IsDir() {
		return s.variant.ErrorAt(fmt.Errorf("there is no folder %s", s.target.Dir), "target", "dir")
	}
	return nil
}

// checkCommand refuses a command of the target whose program this machine lacks.
func (s *standalone) checkCommand(key string, argv []string) error {
	if len(argv) == 0 {
		return nil
	}
	program, _ := secret.Expand(argv[0])
	resetMayBuildIt := key != "reset" && len(s.target.Reset) > 0 && filepath.Base(program) != program
	if resetMayBuildIt {
		return nil
	}
	command := chaos.Exec{Run: []string{program}}
	if err := command.Find(s.target.Dir); err != nil {
		return s.variant.ErrorAt(err, "target", key)
	}
	return nil
}

// checkAddress refuses an address that could not be dialled, whatever listens there.
func (s *standalone) checkAddress(address string, checkForm func(string) error, path ...string) error {
	expanded, _ := secret.Expand(address)
	if expanded == "" {
		return nil
	}
	if err := checkForm(expanded); err != nil {
		return s.variant.ErrorAt(err, path...)
	}
	return nil
}

// checkWebAddress does not quote the address, which may hold a password.
func checkWebAddress(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("takes an http:// or https:// URL, such as http://127.0.0.1:8080/health")
	}
	return nil
}

func (s *standalone) checkRedisUpstream() error {
	route := s.scenario.Proxies.Redis
	if route == nil || route.StartsRedis() {
		return nil
	}
	if _, err := redisUpstream(route); err != nil {
		return s.variant.ErrorAt(err, "proxies", "redis", "upstream")
	}
	return nil
}
