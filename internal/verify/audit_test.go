package main

import (
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/study/audit"
	"github.com/cachedrill/cachedrill/target/cache"
)

func TestEachCheckOfTheAuditHasABug(t *testing.T) {
	bugs := shop.AllBugs()
	if !slices.EqualFunc(audit.Names(), bugs, func(name string, bug shop.Bug) bool { return name == string(bug) }) {
		t.Errorf("the checks are %v, and the bugs %v", audit.Names(), bugs)
	}
}

func TestEachMitigationIsSwitchedOff(t *testing.T) {
	for _, name := range cache.MitigationNames() {
		if !slices.ContainsFunc(referenceCases(), func(c referenceCase) bool { return c.name == "without_"+name }) {
			t.Errorf("no case says what an audit should find without %s", name)
		}
	}
}

func TestOnlyTheExactStatusesAreRight(t *testing.T) {
	type statuses map[shop.Bug]finding.Status
	for name, c := range map[string]struct {
		found    statuses // the rest pass
		exitCode int
		right    bool
	}{
		"the planted bug": {statuses{shop.Stampede: finding.Fail}, 1, true},
		"a false pass":    {nil, 0, false},
		"a false alarm":   {statuses{shop.Stampede: finding.Fail, shop.DBSlow: finding.Fail}, 1, false},
		"an unknown":      {statuses{shop.Stampede: finding.Fail, shop.DBSlow: finding.Unknown}, 1, false},
		"a missing check": {statuses{shop.Stampede: finding.Fail, shop.DBSlow: ""}, 1, false},
		"the wrong exit":  {statuses{shop.Stampede: finding.Fail}, 0, false},
	} {
		result := auditResult{exitCode: c.exitCode}
		for _, bug := range shop.AllBugs() {
			status, listed := c.found[bug]
			if !listed {
				status = finding.Pass
			}
			if status != "" {
				result.checks = append(result.checks, finding.Check{Name: string(bug), Status: status})
			}
		}
		rows, err := result.judge(shop.Bugs{shop.Stampede})
		if rows[0].ok != c.right || (err == nil) != c.right {
			t.Errorf("%s: %+v, error %v", name, rows, err)
		}
	}
}
