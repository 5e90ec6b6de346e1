package endpoint

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// A Judge decides what an answer means. It is called on the driver's own
// goroutine, so it must be quick, and must not keep the body.
type Judge func(r loadgen.Request, status int, body []byte) loadgen.Result

// rulesFor lists the rules for a stream's answers: its own, then the target's.
func (h HTTP) rulesFor(s loadgen.Stream) []loadgen.Rule {
	if s.Request == nil {
		return h.Outcomes
	}
	return slices.Concat(s.Request.Outcomes, h.Outcomes)
}

// Decides404 reports whether the user has said what a 404 means for a stream: a
// rule names that status or its class, and either accepts it or covers every body.
func (h HTTP) Decides404(s loadgen.Stream) bool {
	return slices.ContainsFunc(h.rulesFor(s), func(rule loadgen.Rule) bool {
		names404 := rule.Status == "404" || strings.EqualFold(string(rule.Status), "4xx")
		accepts := rule.Is == string(record.OK) || rule.Is == string(record.NotFound)
		return names404 && (accepts || rule.BodyContains+rule.BodyLacks == "")
	})
}

// A ruleSet judges answers by the first of its rules that fits, or else by the defaults.
type ruleSet struct {
	rules   []compiledRule
	scratch []byte
}

type compiledRule struct {
	low, high       int  // the statuses that it covers
	contains, lacks Text // nil if not given
	outcome         loadgen.Outcome
}

var outcomesByName = map[string]loadgen.Outcome{
	"ok": loadgen.OK, "not_found": loadgen.NotFound, "degraded": loadgen.Degraded,
	"wrong": loadgen.Wrong, "failed": loadgen.Failed,
}

func newRuleSet(rules []loadgen.Rule) (*ruleSet, error) {
	set := &ruleSet{}
	for _, rule := range rules {
		low, high, err := rule.Status.Range()
		if err != nil {
			return nil, fmt.Errorf("outcomes: %w", err)
		}
		outcome, ok := outcomesByName[rule.Is]
		if !ok {
			return nil, fmt.Errorf("outcomes: %q is not ok, not_found, degraded, wrong or failed", rule.Is)
		}
		set.rules = append(set.rules, compiledRule{
			low: low, high: high, outcome: outcome,
			contains: newText(rule.BodyContains, verbatim), lacks: newText(rule.BodyLacks, verbatim),
		})
	}
	return set, nil
}

func (r *compiledRule) covers(status int) bool { return status >= r.low && status <= r.high }

// readsBody reports whether the outcome of an answer with this status depends on its body.
func (s *ruleSet) readsBody(status int) bool {
	for i := range s.rules {
		if rule := &s.rules[i]; rule.covers(status) {
			return rule.contains != nil || rule.lacks != nil
		}
	}
	return false
}

func (s *ruleSet) judge(r *loadgen.Request, status int, body []byte) loadgen.Outcome {
	for i := range s.rules {
		rule := &s.rules[i]
		if !rule.covers(status) || !s.holds(body, rule.contains, r) {
			continue
		}
		if rule.lacks == nil || !s.holds(body, rule.lacks, r) {
			return rule.outcome
		}
	}
	return loadgen.DefaultOutcome(status)
}

// holds reports whether the body contains the text, with the key filled in. Every body contains a nil text.
func (s *ruleSet) holds(body []byte, text Text, r *loadgen.Request) bool {
	s.scratch = text.Append(s.scratch[:0], r)
	return bytes.Contains(body, s.scratch)
}
