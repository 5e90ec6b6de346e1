package runner

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/scenarios"
)

// checkOwnServices finds what would stop the first shard from managing a user's
// service. Scenario.Ready has found every variable by now.
func checkOwnServices(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		if v.Target == nil {
			continue
		}
		for _, check := range []func(*scenarios.Scenario, scenarios.Variant) error{
			findCommands, checkAddresses, checkProxyPorts, checkExpireHasRedis,
		} {
			if err := check(s, v); err != nil {
				return err
			}
		}
	}
	return nil
}

// findCommands refuses a command of the target whose program this machine lacks.
func findCommands(s *scenarios.Scenario, v scenarios.Variant) error {
	t := v.Target
	for _, command := range []struct {
		key  string
		argv []string
	}{{"reset", t.Reset}, {"command", t.Command}, {"stop", t.Stop}} {
		if len(command.argv) == 0 {
			continue
		}
		program, _ := secret.Expand(command.argv[0])
		if command.key != "reset" && len(t.Reset) > 0 && filepath.Base(program) != program {
			continue // reset may build it
		}
		if err := (&chaos.Exec{Run: []string{program}}).Find(s.Document.Dir); err != nil {
			return v.ErrorAt(err, "target", command.key)
		}
	}
	return nil
}

// checkAddresses refuses an address that could not be dialled, whatever listens there.
func checkAddresses(_ *scenarios.Scenario, v scenarios.Variant) error {
	t := v.Target
	for _, address := range []struct {
		path  []string
		text  string
		check func(string) error
	}{
		{[]string{"target", "ready"}, t.Ready, checkWebAddress},
		{[]string{"target", "metrics", "redis"}, t.Metrics.Redis, servers.CheckRedisForm},
		{[]string{"target", "metrics", "database"}, t.Metrics.Database, servers.CheckDBForm},
	} {
		expanded, _ := secret.Expand(address.text)
		if expanded == "" {
			continue
		}
		if err := address.check(expanded); err != nil {
			return v.ErrorAt(err, address.path...)
		}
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

func checkProxyPorts(s *scenarios.Scenario, v scenarios.Variant) error {
	redis, database := s.Proxies.Redis, s.Proxies.Database
	if redis == nil || database == nil {
		return nil
	}
	// A port alone is on loopback.
	port := func(r *chaos.Route) string {
		return strings.TrimPrefix(strings.TrimPrefix(r.Listen, "127.0.0.1"), ":")
	}
	if port(redis) == port(database) {
		return v.ErrorAt(errors.New("is that of the Redis proxy too; each needs a port of its own"), "proxies", "database", "listen")
	}
	return nil
}

func checkExpireHasRedis(s *scenarios.Scenario, v scenarios.Variant) error {
	i := slices.IndexFunc(s.Faults, func(step chaos.Step) bool { return step.Expire != nil })
	address, _ := secret.Expand(v.Target.Metrics.Redis)
	if i < 0 || v.Target.Reference || address != "" || s.Proxies.Redis != nil {
		return nil
	}
	err := errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis")
	return v.ErrorAt(err, "faults", strconv.Itoa(i))
}
