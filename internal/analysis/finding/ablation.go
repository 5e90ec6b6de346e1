package finding

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// Ablation is what each of a variant's mitigations is worth.
type Ablation struct {
	Study
	Mitigations []string `json:"mitigations"`
	// Streams are those that p99 covers; all if empty.
	Streams []string `json:"streams,omitempty"`
	// PeakSeconds is the stretch that the database's peaks are rates over, if the interval does not divide a second.
	PeakSeconds float64   `json:"peak_over_s,omitempty"`
	Trials      []Trial   `json:"trials"`
	Smallest    *Smallest `json:"smallest"` // nil if no set met the expectations
}

// A Trial is a set of mitigations and its runs, invalid ones included.
type Trial struct {
	Mitigations []string `json:"mitigations"`
	Runs        []Run    `json:"runs"`
}

// Smallest is the smallest set found that meets the expectations.
type Smallest struct {
	Mitigations []string `json:"mitigations"`
	Confirmed   bool     `json:"confirmed"`
	YAML        string   `json:"yaml"`
}

// Count is how many of the trial's runs had an outcome.
func (t Trial) Count(o Outcome) (n int) {
	for _, r := range t.Runs {
		if r.Outcome == o {
			n++
		}
	}
	return n
}

// Outcome is Met only if no valid run missed, and Missed only if another run confirmed it.
func (t Trial) Outcome() Outcome {
	switch met, missed := t.Count(Met), t.Count(Missed); {
	case missed >= Confirming:
		return Missed
	case met > 0 && missed > 0:
		return Unsteady
	case met > 0:
		return Met
	}
	return Invalid
}

// shown is the first run with the trial's outcome; for an unsteady trial, the one
// that missed. An invalid one has no figures.
func (t Trial) shown() Run {
	outcome, wanted := t.Outcome(), Missed
	if outcome == Invalid {
		last := t.Runs[len(t.Runs)-1]
		return Run{Folder: last.Folder, Outcome: Invalid, Reasons: last.Reasons}
	}
	if outcome == Met {
		wanted = Met
	}
	run := t.Runs[slices.IndexFunc(t.Runs, func(r Run) bool { return r.Outcome == wanted })]
	run.Outcome = outcome
	return run
}

// Trial finds the trial of a set, given in the order of Mitigations, or gives nil.
func (a *Ablation) Trial(set []string) *Trial {
	if i := slices.IndexFunc(a.Trials, func(t Trial) bool { return slices.Equal(t.Mitigations, set) }); i >= 0 {
		return &a.Trials[i]
	}
	return nil
}

// Without returns a set less one of its members.
func Without(set []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(set), func(m string) bool { return m == name })
}

// A group is the rows that are read against one baseline, which comes first.
type group struct {
	title string
	rows  []row
}

type row struct {
	label string
	Run
}

func (a *Ablation) groups() []group {
	groups := []group{{title: "Each alone"}, {title: "Each left out"}, {title: "The smallest set"}}
	add := func(to int, label string, set []string) {
		if t := a.Trial(set); t != nil {
			groups[to].rows = append(groups[to].rows, row{label, t.shown()})
		}
	}
	add(0, "none", nil)
	add(1, "all", a.Mitigations)
	for _, name := range a.Mitigations {
		add(0, "only "+name, []string{name})
		add(1, "without "+name, Without(a.Mitigations, name))
	}
	if a.Smallest != nil {
		add(2, "smallest set", a.Smallest.Mitigations)
	}
	return slices.DeleteFunc(groups, func(g group) bool { return len(g.rows) == 0 })
}

type measure struct {
	title string
	unit  record.Unit
	cost  bool
	of    func(Figures) *float64
}

func (m measure) text(f Figures) string {
	if m.title == p99Title {
		return f.p99Text()
	}
	return show(m.unit, m.of(f))
}

const p99Title = "p99"

// measures lists what a mitigation buys, then what it costs.
func (a *Ablation) measures() []measure {
	peakTitle := "DB peak/s"
	if a.PeakSeconds != 0 {
		peakTitle = fmt.Sprintf("DB/s, busiest %gs", a.PeakSeconds)
	}
	return []measure{
		{peakTitle, record.Number, false, func(f Figures) *float64 { return f.DBPeak }},
		{p99Title, record.Seconds, false, func(f Figures) *float64 { return f.P99 }},
		{"Errors", record.Share, false, func(f Figures) *float64 { return f.Errors }},
		{"DB shed/s", record.Number, true, func(f Figures) *float64 { return f.DBShedPeak }},
		{"Stale", record.Share, true, func(f Figures) *float64 { return f.Stale }},
		{"Degraded", record.Share, true, func(f Figures) *float64 { return f.Degraded }},
		{"Redis", record.Bytes, true, func(f Figures) *float64 { return f.RedisMemory }},
		{"Process", record.Bytes, true, func(f Figures) *float64 { return f.ProcessMemory }},
	}
}

// WriteText writes the finding for a terminal.
func (a *Ablation) WriteText(w io.Writer) { writeText(w, a.sections()) }

// Save writes ablation.json, ablation.png and the summary into dir.
func (a *Ablation) Save(dir string) error {
	return save(dir, "ablation", a, a.Study, a.sections(), a.plot())
}

func (a *Ablation) title() string {
	return fmt.Sprintf("What each mitigation is worth in %s, variant %s", a.Scenario, a.Variant)
}

func (a *Ablation) caption() string {
	text := "Redis and Process are peak memory."
	if len(a.Streams) > 0 {
		text += " p99 is that of " + strings.Join(a.Streams, ", ") + "."
	}
	return text
}

func (a *Ablation) sections() []section {
	headings := []string{"Mitigations", "Expectations"}
	for _, m := range a.measures() {
		headings = append(headings, m.title)
	}
	worth := section{title: a.title(), table: [][]string{headings}, items: []string{a.caption()}}
	for _, g := range a.groups() {
		for _, r := range g.rows {
			cells := []string{r.label, string(r.Outcome)}
			for _, m := range a.measures() {
				cells = append(cells, m.text(r.Figures))
			}
			worth.table = append(worth.table, cells)
		}
	}
	runs := section{title: "Runs", table: [][]string{{"Mitigations", "Seed", "Outcome", "Why", "Record"}}, appendix: true}
	for _, t := range a.Trials {
		for _, r := range t.Runs {
			runs.table = append(runs.table, []string{List(t.Mitigations), fmt.Sprint(r.Seed), string(r.Outcome), strings.Join(r.Reasons, "; "), r.Folder})
		}
	}
	return slices.Concat([]section{worth}, a.closing(), []section{a.conclusion(), runs})
}

func (a *Ablation) headline() string {
	switch s := a.Smallest; {
	case s == nil:
		return "No set was found that meets the expectations"
	case !s.Confirmed:
		return "The smallest set so far, unconfirmed: " + List(s.Mitigations)
	}
	return "The smallest set found: " + List(a.Smallest.Mitigations)
}

func (a *Ablation) conclusion() section {
	s := section{title: a.headline()}
	if a.Smallest == nil {
		if all := a.Trial(a.Mitigations); all != nil {
			s.items = each(all.shown().Reasons, func(reason string) string { return "With all of them: " + reason + "." })
		}
		return s
	}
	set := a.Smallest.Mitigations
	s.yaml = a.Smallest.YAML
	s.items = []string{fmt.Sprintf("Runs in which it met the expectations, each on its own seed: %d.", a.Trial(set).Count(Met))}
	for _, name := range set {
		for _, rest := range [][]string{Without(set, name), Without(a.Mitigations, name)} {
			if t := a.Trial(rest); t != nil && t.Outcome() == Missed {
				s.items = append(s.items, fmt.Sprintf("Without %s: %s.", name, t.shown().firstReason()))
				break
			}
		}
	}
	for _, t := range a.Trials {
		if len(t.Mitigations) == len(set) && t.Outcome() == Met && !slices.Equal(t.Mitigations, set) {
			s.items = append(s.items, "As small, and not confirmed: "+List(t.Mitigations)+".")
		}
	}
	return s
}

// List names a set of mitigations.
func List(set []string) string {
	if len(set) == 0 {
		return "none"
	}
	return strings.Join(set, ", ")
}
