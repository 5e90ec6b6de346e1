package finding

import (
	"slices"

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
	// Warning says how the answer could mislead. It goes wherever the answer does.
	Warning string `json:"warning,omitempty"`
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

// AlwaysRecovers reports whether the service recovered at the highest load that it was seen to hold.
func (c *Capacity) AlwaysRecovers() bool {
	recovery := c.Search(Recovery)
	return recovery != nil && c.Search(Warm) != nil && recovery.Confirmed && recovery.Limit == Range
}

// VariesSetting reports whether the search was of a setting rather than the load.
func (s Search) VariesSetting() bool { return s.Path != "" }

// FailureConfirmed reports whether enough runs missed at Fails to put it down to the service.
func (s Search) FailureConfirmed() bool { return s.Fails != nil && s.Fails.Missed >= Confirming }

// A Bound says where the service's own limit lies, seen from a search's answer.
type Bound int

// The bounds.
const (
	Exact Bound = iota
	AtLeast
	AtMost
)

// Bound is Exact unless something other than the service ended the search. Passes must not be nil.
func (s Search) Bound() Bound {
	switch {
	case s.Limit == Service, s.VariesSetting() && s.Fails == nil:
		return Exact
	case s.VariesSetting() && s.Fails.Value < s.Passes.Value:
		return AtMost
	}
	return AtLeast
}
