package scenarios

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/record"
)

// Header describes the scenario for a record, with its secrets hidden. The
// runner adds what it ran on.
func (s *Scenario) Header() record.Header {
	kept := secret.OmitFromScenario(s.Document.tree)
	h := record.Header{
		Format: record.Format, Scenario: s.Name, Description: s.Description,
		Settings: secret.OmitFromScenario(s.Document.original).Flatten(), Seed: s.Seed,
		Duration: s.Duration, Timeout: s.Timeout, Interval: s.Interval, MaxLag: s.MaxLag,
		Phases: s.phases(), Streams: s.streams(),
	}
	h.Environment.Scale = s.Options.Scale
	for _, path := range s.Document.sets {
		if value := kept.At(strings.Split(path, ".")...); value != nil {
			h.Sets = append(h.Sets, path+"="+value.Line())
		}
	}
	var comments string
	if s.Options.Scale != 1 {
		comments = fmt.Sprintf("# Run with --scale %v\n", s.Options.Scale)
	}
	if s.Options.Load != 1 {
		h.Settings["load"] = fmt.Sprint(s.Options.Load)
		comments = fmt.Sprintf("# Run with every rate multiplied by %v\n%s", s.Options.Load, comments)
		h.Notes = append(h.Notes, fmt.Sprintf("Every rate of the scenario was multiplied by %.4g.", s.Options.Load))
	}
	h.Source = comments + kept.YAML()
	h.Runnable = comments + secret.RedactScenario(s.Document.tree).YAML()
	hash := sha256.New()
	hash.Write([]byte(h.Source))
	for _, v := range s.Variants {
		h.Variants = append(h.Variants, s.describe(v))
		fmt.Fprintf(hash, "%q", v.Name)
	}
	h.Hash = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	return h
}

func (s *Scenario) streams() (names []string) {
	for _, stream := range s.Traffic {
		names = append(names, stream.Name)
	}
	return names
}

// phases lists the phases in order of time.
func (s *Scenario) phases() (phases []record.Phase) {
	for name, from := range s.Phases {
		phases = append(phases, record.Phase{Name: name, From: from, Until: s.Duration})
	}
	slices.SortFunc(phases, func(a, b record.Phase) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Name, b.Name)) })
	for i := 1; i < len(phases); i++ {
		phases[i-1].Until = phases[i].From
	}
	return phases
}
