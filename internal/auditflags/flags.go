// Package auditflags turns the flags of `cachedrill audit`, which are also the fields of the Go API's Audit,
// into what package audit takes. Errors name the flags.
package auditflags

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/study/audit"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// Flags say what to audit. A zero value is a flag that was not given.
type Flags struct {
	// Scenario, if it is not nil, describes the service, and the other flags override it.
	Scenario *scenarios.Document
	Set      []string
	Variant  string

	URL, Ready string
	Headers    []string // each "Name: value"
	Command    []string
	Timeout    time.Duration

	RedisListen, Redis string
	DBListen, DB       string
	AllowExpire        bool

	Keys             string // a file
	IDs              int64
	Write, WriteBody string

	Rate, Peak   float64
	Only, Accept []string
}

// Setup checks the flags and returns the audit that they describe. The caller adds its Runner and its Dir.
func (f Flags) Setup() (audit.Setup, error) {
	if err := f.check(); err != nil {
		return audit.Setup{}, err
	}
	document, err := f.document()
	if err != nil {
		return audit.Setup{}, err
	}
	document = document.ForAudit()
	setup := audit.Setup{Document: document, Rate: f.Rate, PeakRate: f.Peak, Only: f.Only, Accept: f.Accept}
	if f.Variant != "" {
		setup.Options.Variants = []string{f.Variant}
	}
	s, err := document.Resolve(setup.Options)
	if err != nil {
		return audit.Setup{}, document.Secrets().HideError(err)
	}
	return setup, f.checkScenario(s)
}

// checkScenario refuses what only the finished scenario shows.
func (f Flags) checkScenario(s *scenarios.Scenario) error {
	if s.Proxies.Redis == nil {
		return errors.New("the scenario has no proxies.redis, through which an audit watches the cache; " +
			"add it, or give --redis-listen")
	}
	if err := checkNames(s.Audit); err != nil {
		return s.Variants[0].ErrorAt(err, "audit")
	}
	// The audit takes the first stream that writes, and would send the flag's method to that stream's URL.
	for _, stream := range s.Traffic {
		if f.Write != "" && stream.Writes > 0 && stream.Name != writeStream {
			return fmt.Errorf("--write: the scenario's stream %s writes already; change it with --set", stream.Name)
		}
	}
	return nil
}

// RunnerOptions returns the options of the audit's Runner.
func (f Flags) RunnerOptions() runner.Options {
	options := runner.Options{AllowExpire: f.AllowExpire}
	if f.namesThrowawayRedis() {
		options.Redis = f.Redis
	}
	return options
}

// RedisModes lists the values of --redis that have cachedrill start one.
func RedisModes() []string { return []string{spec.Auto, spec.Local, spec.Docker, spec.Embedded} }

func (f Flags) namesThrowawayRedis() bool { return slices.Contains(RedisModes(), f.Redis) }

// check refuses flags that lack another, or that do not go together.
func (f Flags) check() error {
	namesRedisServer := strings.ContainsAny(f.Redis, ":$")
	switch {
	case !f.gives(f.RedisListen, "proxies.redis.listen") && (f.Scenario == nil || f.Redis != ""):
		return errors.New("give --redis-listen, the address at which your service looks for Redis, " +
			"such as 127.0.0.1:6379; an audit watches the cache through a proxy there")
	case f.Redis != "" && !namesRedisServer && !f.namesThrowawayRedis():
		return errors.New("--redis takes host:port, a redis:// or rediss:// URL, or auto, local, docker or embedded")
	case f.DB != "" && !f.gives(f.DBListen, "proxies.database.listen"):
		return errors.New("--db needs --db-listen, the address at which your service looks for its database")
	case f.DBListen != "" && !f.gives(f.DB, "proxies.database.upstream"):
		return errors.New("--db-listen needs --db, the address of the database itself")
	case f.Keys != "" && f.IDs != 0:
		return errors.New("give either --keys or --ids")
	case f.Scenario != nil && (f.Keys != "" || f.IDs != 0):
		return errors.New("--keys and --ids go with a URL; a scenario's traffic has its own keys, which --set can change")
	case f.WriteBody != "" && f.Write == "":
		return errors.New("--write-body goes with --write")
	case !(f.Rate >= 0 && f.Peak >= 0) || f.IDs < 0 || f.Timeout < 0: // which refuses NaN too
		return errors.New("--rate, --peak, --ids and --timeout cannot be negative")
	}
	if _, err := os.Stat(f.Keys); f.Keys != "" && err != nil {
		return fmt.Errorf("--keys: %w", err)
	}
	if err := checkNames(f.Only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	if err := checkNames(f.Accept); err != nil {
		return fmt.Errorf("--accept: %w", err)
	}
	return nil
}

// gives reports whether a flag has a value, or else the scenario has the setting that it stands for.
func (f Flags) gives(flag, setting string) bool {
	if flag != "" || f.Scenario == nil {
		return flag != ""
	}
	_, written := f.Scenario.At(setting)
	return written
}

func checkNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(audit.Names(), name) {
			return units.Unknown("check", name, audit.Names())
		}
	}
	return nil
}
