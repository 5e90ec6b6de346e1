package loadgen

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A Judge decides what an answer means. It is called on the driver's own
// goroutine, so it must be quick, and must not keep the body.
type Judge func(r Request, status int, body []byte) Result

// A Rule gives an outcome to the answers that fit it.
type Rule struct {
	Status       Status `yaml:"status" doc:"A status such as 200, or a class such as 5xx; by default any."`
	BodyContains string `yaml:"body_contains" doc:"Text that the body must hold; {key} stands for the key."`
	BodyLacks    string `yaml:"body_lacks" doc:"Text that the body must not hold; {key} stands for the key."`
	Is           string `yaml:"is" required:"true" enum:"ok,not_found,degraded,wrong,failed" doc:"The outcome of such an answer."`
}

// A Status is an HTTP status such as 200, or a class such as 5xx.
type Status string

// UnmarshalText reads a status.
func (s *Status) UnmarshalText(text []byte) error {
	*s = Status(text)
	_, _, err := s.span()
	return err
}

// span is the lowest and highest status that s stands for.
func (s Status) span() (low, high int, err error) {
	if s == "" {
		return 0, 999, nil
	}
	digits, class := strings.CutSuffix(strings.ToLower(string(s)), "xx")
	low, err = strconv.Atoi(digits)
	if high = low; class {
		low, high = low*100, low*100+99
	}
	if err != nil || len(s) != 3 || low < 100 {
		return 0, 0, fmt.Errorf("%q is not a status such as 200 or a class such as 5xx", string(s))
	}
	return low, high, nil
}

// rulesFor lists the rules for a stream's answers: its own, then the target's.
func (h HTTP) rulesFor(s Stream) []Rule {
	if s.Request == nil {
		return h.Outcomes
	}
	return slices.Concat(s.Request.Outcomes, h.Outcomes)
}

// Decides404 reports whether the user has said what a 404 means for a stream: a
// rule names that status or its class, and either accepts it or covers every body.
func (h HTTP) Decides404(s Stream) bool {
	return slices.ContainsFunc(h.rulesFor(s), func(rule Rule) bool {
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
	low, high       int      // the statuses that it covers
	contains, lacks template // nil if not given
	outcome         Outcome
}

func newRuleSet(rules []Rule) (*ruleSet, error) {
	set := &ruleSet{}
	for _, rule := range rules {
		low, high, err := rule.Status.span()
		if err != nil {
			return nil, fmt.Errorf("outcomes: %w", err)
		}
		outcome := slices.Index(outcomeMetrics[:Unsent], record.Metric(rule.Is))
		if outcome < 0 {
			return nil, fmt.Errorf("outcomes: %q is not ok, not_found, degraded, wrong or failed", rule.Is)
		}
		set.rules = append(set.rules, compiledRule{
			low: low, high: high, outcome: Outcome(outcome),
			contains: plainTemplate(rule.BodyContains), lacks: plainTemplate(rule.BodyLacks),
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

func (s *ruleSet) judge(r *Request, status int, body []byte) Outcome {
	for i := range s.rules {
		rule := &s.rules[i]
		if !rule.covers(status) || !s.holds(body, rule.contains, r) {
			continue
		}
		if rule.lacks == nil || !s.holds(body, rule.lacks, r) {
			return rule.outcome
		}
	}
	return defaultOutcome(status)
}

func (s *ruleSet) holds(body []byte, text template, r *Request) bool {
	s.scratch = text.append(s.scratch[:0], r)
	return bytes.Contains(body, s.scratch)
}

func defaultOutcome(status int) Outcome {
	switch {
	case status/100 == 2:
		return OK
	case status == http.StatusNotFound:
		return NotFound
	}
	return Failed
}
