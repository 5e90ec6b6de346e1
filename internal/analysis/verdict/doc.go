// Package verdict judges a record: whether each run proves anything, and whether it met its
// expectations. It is a pure function of the record, so a stored result can be judged again.
//
// Judge gives a Result, which holds a Run for each recorded run. JudgeRun takes these steps,
// and each can only make the verdict worse:
//
//  1. Validity: did the run finish, did its faults work, and did the generator keep up?
//     (validity.go, generator.go, notfound.go)
//  2. The scenario's expectations, each of which becomes a Check. Its time is cut into windows
//     (check.go), what is known of the metric in each is a range (coverage.go), and the range
//     is held against the limits (evaluation.go). An expectation about a fault is held against
//     that fault's Impact instead (fault.go, impact.go).
//  3. Implied expectations, which keep a service that answers nothing from passing
//     (implied.go, allowance.go, unchecked.go).
//  4. Blame: a result that the generator's lag, its cap on connections or a starved machine may
//     have caused is not the service's, and makes the run invalid (generator.go, cap.go, machine.go).
//
// A false pass is the worst mistake, so doubt never gives Pass. A check is Met only if all that
// the evidence allows would meet it, and one that is surely Missed stays so whatever else is unknown.
//
// Headlines, reasons and Check.Found are for people. Code goes by the typed fields beside them.
//
// AbortMonitor is the one part that works during a run. It applies abort rules to each interval.
package verdict
