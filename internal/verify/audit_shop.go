package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/memdb"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// A shopUnderAudit is the addresses of one job's shop, and its running database.
type shopUnderAudit struct {
	job                          *auditJob
	db                           *memdb.Server
	program                      string
	address, redisProxy, dbProxy string
}

// withShop makes a check that needs the shop's database. The audit starts the shop itself.
func withShop(measure func(shopUnderAudit) ([]row, error)) func(*auditJob) ([]row, error) {
	return func(j *auditJob) ([]row, error) {
		program, err := filepath.Abs(j.shopBinary)
		if err != nil {
			return nil, err
		}
		address := func(n int) string { return fmt.Sprint("127.0.0.1:", j.basePort+n) }
		db, err := memdb.Start(address(3))
		if err != nil {
			return nil, err
		}
		defer db.Close()
		return measure(shopUnderAudit{j, db, program, address(0), address(1), address(2)})
	}
}

// command starts the shop.
func (s shopUnderAudit) command(bugs shop.Bugs) []string {
	return []string{
		s.program, "-listen", s.address, "-redis", s.redisProxy, "-db", memdb.URL(s.dbProxy), "-bugs", bugs.String(),
	}
}

func (s shopUnderAudit) audit(bugs shop.Bugs, flags ...string) (auditResult, error) {
	args := []string{
		"audit", "http://" + s.address + "/products/{key}", "--write", "PUT /products/{key}", "--out", s.job.auditDir(),
		"--redis-listen", s.redisProxy, "--redis", s.job.redis, "--db-listen", s.dbProxy, "--db", s.db.URL(),
	}
	args = slices.Concat(args, flags, []string{"--"}, s.command(bugs))
	return s.job.audit(s.job.command(anyCore, s.job.binary, args...))
}

func shopAudit(bugs shop.Bugs) func(*auditJob) ([]row, error) {
	return withShop(func(s shopUnderAudit) ([]row, error) {
		found, err := s.audit(bugs)
		if err != nil {
			return nil, err
		}
		return found.judgeTimed(bugs)
	})
}

func lowRateShopAudit(bugs shop.Bugs) func(*auditJob) ([]row, error) {
	return withShop(func(s shopUnderAudit) ([]row, error) {
		found, err := s.audit(bugs, "--rate", "10")
		if err != nil {
			return nil, err
		}
		rows, err := found.judge(bugs)
		return append(rows, unjudged("time", seconds(found.took))), err
	})
}

// reproduction wants the scenario that the audit writes for a bug to fail, and to pass once the bug is removed.
func reproduction(bug shop.Bug) func(*auditJob) ([]row, error) {
	return withShop(func(s shopUnderAudit) ([]row, error) {
		found, err := s.audit(shop.Bugs{bug}, "--only", string(bug))
		if err != nil {
			return nil, err
		}
		c := found.check(bug)
		if c.Status != finding.Fail || c.Scenario == "" {
			return nil, fmt.Errorf("%s is %s, and has no scenario: %s", bug, c.Status, c.Evidence)
		}
		soundCommand, err := json.Marshal(s.command(nil))
		if err != nil {
			return nil, err
		}

		scenario := filepath.Join(s.job.auditDir(), c.Scenario)
		withBug, bugErr := s.run("with-bug", 1, scenario)
		fixed, fixedErr := s.run("fixed", 0, scenario, "--set", "target.command="+string(soundCommand))
		return []row{withBug, fixed}, errors.Join(bugErr, fixedErr)
	})
}

// run runs a scenario, which should end with this exit code.
func (s shopUnderAudit) run(name string, want int, scenario string, flags ...string) (row, error) {
	j := s.job
	args := append([]string{"run", scenario, "--redis", j.redis, "--out", filepath.Join(j.folder, name)}, flags...)
	got, err := j.runLogged(name, j.command(anyCore, j.binary, args...))
	return row{"exit code, " + name, strconv.Itoa(want), strconv.Itoa(got), got == want}, err
}
