package scenarios

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/record"
)

// Header describes the scenario for a record, with its secrets hidden. The
// runner adds what it ran on.
func (s *Scenario) Header() record.Header {
	recorded := secret.OmitFromScenario(s.Document.tree)
	h := record.Header{
		Format: record.Format, Scenario: s.Name, Description: s.Description,
		Settings: secret.OmitFromScenario(s.Document.original).Flatten(), Seed: s.Seed,
		Duration: s.Duration, Timeout: s.Timeout, Interval: s.Interval, MaxLag: s.MaxLag,
		Phases: s.sortedPhases(), Streams: s.streamNames(),
	}
	h.Environment.Scale = s.Options.Scale
	for _, path := range s.Document.sets {
		if value := recorded.At(strings.Split(path, ".")...); value != nil {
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
	h.Source = comments + recorded.YAML()
	h.Runnable = comments + secret.RedactScenario(s.Document.tree).YAML()
	// The names are hashed too, since a run may take only some of the variants.
	hash := sha256.New()
	hash.Write([]byte(h.Source))
	for _, v := range s.Variants {
		h.Variants = append(h.Variants, s.describe(v))
		fmt.Fprintf(hash, "%q", v.Name)
	}
	h.Hash = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	return h
}

// describe gives what a record says of a variant.
func (s *Scenario) describe(v Variant) record.Variant {
	d := record.Variant{Name: v.Name, Expect: v.Expect}
	if v.Target == nil || s.Proxies.Redis.StartsRedis() {
		d.Topology, d.Replicas = v.Redis.Topology, v.Redis.Replicas
	}
	if v.Target != nil {
		d.MustExist = s.mustExist(v.Target)
		return d
	}
	d.Mitigations = v.Mitigations.Names()
	d.DBConnections, d.DBQueryTime, d.DBCPU = v.Database.Connections, v.Database.QueryTime, v.Database.CPU
	if b := v.Cache.Batch; b != nil && b.Expires < s.Duration {
		label := "Hot key due"
		if top := min(b.Top, v.Data.Products); top > 1 {
			label = fmt.Sprintf("Batch of %v due", top)
		}
		d.Marks = []record.Mark{{At: b.Expires, Label: label}}
	}
	return d
}

// mustExist names the streams whose 404s would be a mistake. The reference service
// needs none: its answers are checked against its data, and a false 404 is wrong.
func (s *Scenario) mustExist(t *Target) (names []string) {
	if t.Reference {
		return nil
	}
	for _, stream := range s.Traffic {
		if stream.Keys.Absent == nil && !t.Decides404(stream) {
			names = append(names, stream.Name)
		}
	}
	return names
}
