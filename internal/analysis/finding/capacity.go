package finding

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// The searches of a capacity study. The first three vary the load.
const (
	Drill    = "drill"    // the scenario as written
	Warm     = "warm"     // with no faults
	Recovery = "recovery" // after losing the cache
	Setting  = "setting"
)

// Capacity is the load, or the setting, at which a variant meets its expectations.
type Capacity struct {
	Study
	Searches []Search `json:"searches"`
	// DangerZone is nil if there is none, or none was looked for.
	DangerZone *Zone `json:"danger_zone"`
}

// A Zone is the load, in requests a second, that the service holds with a warm
// cache but was not seen to recover from.
type Zone struct {
	From  float64 `json:"from_rate"`
	Until float64 `json:"until_rate"`
}

// A Search is one question and its answer.
type Search struct {
	Name     string `json:"name"`
	Question string `json:"question"`
	// Path and Unit are those of the setting, if one was varied.
	Path string      `json:"path,omitempty"`
	Unit record.Unit `json:"-"`
	// Passes is the answer, and Fails the nearest value beyond it. Either may be nil.
	Passes    *Point `json:"passes"`
	Fails     *Point `json:"fails"`
	Confirmed bool   `json:"confirmed"` // the search ended, and the answer held in every repeat
	Limit     Limit  `json:"limit,omitempty"`
	Cause     string `json:"cause,omitempty"`
	// Broke lists what was missed at Fails.
	Broke  []string `json:"broke,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	Probes []Probe  `json:"probes"`
}

// A Level is one value of what a search varies.
type Level struct {
	Value float64 `json:"value"` // a multiple of the traffic, or the setting in seconds, bytes or its own number
	Text  string  `json:"text"`
	Rate  float64 `json:"rate"` // requests a second at the traffic's peak
}

// A Point is a level and how its valid runs went.
type Point struct {
	Level
	Met    int `json:"met"`
	Missed int `json:"missed"`
}

// A Probe is one run at a level.
type Probe struct {
	Level
	Run
}

// Search finds a search by name, or gives nil.
func (c *Capacity) Search(name string) *Search {
	if i := slices.IndexFunc(c.Searches, func(s Search) bool { return s.Name == name }); i >= 0 {
		return &c.Searches[i]
	}
	return nil
}

// WriteText writes the finding for a terminal.
func (c *Capacity) WriteText(w io.Writer) { writeText(w, c.sections()) }

// Save writes capacity.json, capacity.png and the summary into dir.
func (c *Capacity) Save(dir string) error {
	return save(dir, "capacity", c, c.Study, c.sections(), c.plot())
}

func (c *Capacity) title() string {
	return fmt.Sprintf("Capacity of %s, variant %s", c.Scenario, c.Variant)
}

func (c *Capacity) sections() []section {
	answers := section{title: c.title(), table: [][]string{{"Question", "Answer", "Fails at", "Limit"}}}
	if zone := c.zoneText(); zone != "" {
		answers.items = []string{zone}
	}
	var details, probes []section
	for _, s := range c.Searches {
		answers.table = append(answers.table, []string{s.Question, s.answer(), s.failure(), s.limit()})
		if items := s.explain(); len(items) > 0 {
			details = append(details, section{title: s.Question, items: items})
		}
		probes = append(probes, s.probeTable())
	}
	return slices.Concat([]section{answers}, details, c.closing(), probes)
}

func (c *Capacity) zoneText() string {
	if z := c.DangerZone; z != nil {
		return fmt.Sprintf("Danger zone: from %s to %s requests/s the service looks well, but does not recover in time if it loses its cache.",
			format.Number(z.From), format.Number(z.Until))
	}
	if r, w := c.Search(Recovery), c.Search(Warm); r != nil && w != nil && r.Confirmed && r.Limit == Range {
		return "No danger zone: the service recovers at the highest load that it was seen to hold."
	}
	return ""
}

func (s Search) level(l Level) string {
	if s.Path != "" {
		return l.Text
	}
	return fmt.Sprintf("%s/s (%s)", format.Number(l.Rate), l.Text)
}

func (s Search) answer() string {
	switch {
	case s.Passes == nil:
		return "none found"
	case !s.Confirmed:
		return s.level(s.Passes.Level) + ", unconfirmed"
	case s.Limit != Service && s.Path == "":
		return "at least " + s.level(s.Passes.Level)
	case s.Limit != Service && s.Fails != nil && s.Fails.Value < s.Passes.Value:
		return "at most " + s.level(s.Passes.Level)
	case s.Limit != Service && s.Fails != nil:
		return "at least " + s.level(s.Passes.Level)
	}
	return s.level(s.Passes.Level)
}

func (s Search) failure() string {
	if s.Fails == nil || s.Fails.Missed < Confirming {
		return "–"
	}
	return s.level(s.Fails.Level)
}

func (s Search) limit() string {
	names := map[Limit]string{
		Service: "the service", Machine: "this machine", Cap: "cachedrill's cap on connections", Range: "the range searched",
	}
	return cmp.Or(names[s.Limit], "not known")
}

func (s Search) explain() (items []string) {
	if p := s.Passes; p != nil {
		item := fmt.Sprintf("%s passed %d of %d runs", p.Text, p.Met, p.Met+p.Missed)
		if f := s.Fails; f != nil && f.Missed > 0 {
			item += fmt.Sprintf("; %s failed %d of %d", f.Text, f.Missed, f.Met+f.Missed)
		}
		items = append(items, item+".")
	}
	for _, broke := range s.Broke {
		items = append(items, fmt.Sprintf("Broke first, at %s: %s.", s.Fails.Text, broke))
	}
	if s.Cause != "" {
		items = append(items, s.Cause)
	}
	return append(items, s.Notes...)
}

func (s Search) probeTable() section {
	table := [][]string{{cmp.Or(s.Path, "Load"), "Outcome", "Availability", "p99", "Why", "Record"}}
	for _, p := range s.Probes {
		table = append(table, []string{
			s.level(p.Level), string(p.Outcome), show(record.Share, p.Availability), p.p99Text(), p.firstReason(), p.Folder,
		})
	}
	return section{title: "Probes: " + s.Question, table: table, appendix: true}
}
