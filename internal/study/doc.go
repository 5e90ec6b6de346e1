// Package study answers questions that take many runs. [Capacity] finds the load,
// or the value of a setting, at which a variant still meets its expectations.
// [Ablate] finds what each of its mitigations is worth.
//
// Both are a loop over the runner:
//
//  1. A search chooses what to try next, knowing only the outcomes so far: a value
//     (search.go), or a set of mitigations (ablate_search.go).
//  2. A scenarioBuilder (builder.go) writes that as a scenario of its own. It keeps
//     only the objectives: the expectations that a better service comes nearer to
//     meeting (objectives.go). drills.go derives the warm and the cache-loss scenarios.
//  3. A trialRunner (trial.go) runs it, and keeps its record in the study's folder.
//  4. judge (judge.go) reduces the record to an outcome, and says whether the
//     service, this machine or the generator's cap on connections was the limit.
//
// The answer is a value of package finding, which others render.
//
// Two rules hold throughout. Only a run that met or missed its objectives is
// evidence about the service; any other is made once more. And one miss may be
// chance, so the service is blamed only after [finding.Confirming] of them.
package study
