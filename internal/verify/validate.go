package main

// validateChecks are the cases whose right answer is known. docs/validation.md lists them.
func validateChecks() []check {
	return []check{
		ofPlan("plan-ttl", planLongRun),
		ofPlan("plan-local", planLongRun),
		ofPlan("plan-scraper", planLongRun),
		ofPlan("plan-eviction", planLongRun),
		{"plan-trace", planTrace},
		ofPlan("plan-cluster", planLongRun),
		ofPlan("plan-batch", planRun),
		ofPlan("steady-start", steadyStart),
		ofPlan("steady-local", steadyStart),
		ofRun("herd", herd),
		// The mean is e and one expiry deviates by 2.2, so it takes three runs to stay under 3.
		ofRun("early-refresh", earlyRefresh, "--repeat", "3"),
		ofRun("renewal", renewal),
		{"queue", queue},
		ofRun("metastable", metastable),
		ofRun("null-cache", nullCache),
		ofRun("jitter", jitter),
		ofRun("bloom", bloom),
		ofRun("memory", memory),
		{"silent", silent},
		{"counts", counts},
	}
}

// ownScenario is the file of a check of this suite, which has the check's name.
func (h *harness) ownScenario() string { return h.scenario("validate/" + h.name + ".yaml") }

// ofRun is a check that only runs its scenario, and judges the result.
func ofRun(name string, judge func(result) []row, flags ...string) check {
	return check{name, func(h *harness) ([]row, error) {
		r, err := h.run(h.ownScenario(), flags...)
		if err != nil {
			return nil, err
		}
		return judge(r), nil
	}}
}
