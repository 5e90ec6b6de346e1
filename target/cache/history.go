package cache

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// A History is the reads that the service had before the run. It is a part of the drill: a real service would have
// served them. Mitigations never see its shares, only the counts in a random sample of it, as they would have then.
type History []Popularity

// A Popularity gives each product from First to Last a share of the reads.
type Popularity struct {
	First, Last catalog.ID
	Share       float64
}

// A sighting is how often a product was in a sample.
type sighting struct {
	id catalog.ID
	// count has a random fraction added, to break ties. It is negative for a product that was last seen
	// before the sample began, by how many samples' lengths.
	count float64
}

// mostSeen draws the sample of the history that the n-th instance took, and gives up to top
// products, the most seen first. The sample has samplesPerSlot reads for each product wanted.
//
// Most products of a large catalogue were last seen too long ago to be among the top, so it does not visit each.
// Reads are Poisson, so the spans of time that matter for equally popular products can be laid end to end. One
// exponential wait then says which is the next product that was seen in its span, and how long ago.
func (c Config) mostSeen(n, top int) []sighting {
	source := rand.NewPCG(c.Seed, uint64(n))
	rng := rand.New(source)
	var seen []sighting
	least := math.Inf(-1) // that can still be among the top
	for _, p := range c.History {
		rate := p.Share * samplesPerSlot * float64(top) // times are in samples' lengths
		for id := p.First; id <= p.Last; id++ {
			span, wait := 1+max(-least, 0), rng.ExpFloat64()/rate
			skipped := math.Floor(wait / span)
			if skipped > float64(p.Last-id) {
				break
			}
			id += catalog.ID(skipped)
			count := 1 - math.Mod(wait, span)
			if count > 0 { // the part of the sample that came before its last read
				earlierReads := distuv.Poisson{Lambda: rate * count, Src: source}
				count = 1 + earlierReads.Rand() + rng.Float64()
			}
			if count > least {
				seen = append(seen, sighting{id, count})
			}
			if len(seen) > 3*top {
				seen = keepMostSeen(seen, top)
				if len(seen) == top {
					least = seen[top-1].count
				}
			}
		}
	}
	return keepMostSeen(seen, top)
}

// keepMostSeen keeps the top sightings, in place, and one for each product.
func keepMostSeen(seen []sighting, top int) []sighting {
	slices.SortFunc(seen, func(a, b sighting) int { return cmp.Compare(b.count, a.count) })
	most, taken := seen[:0], make(map[catalog.ID]bool, min(top, len(seen)))
	for _, s := range seen {
		if len(most) < top && !taken[s.id] { // a product may be both in a trace and in another stream
			most, taken[s.id] = append(most, s), true
		}
	}
	return most
}

// create makes an instance's snapshot file as the history has left it, with each product at version 1.
func (s *snapshot) create(in *instance) (*os.File, error) {
	g := in.group
	file, err := os.CreateTemp(g.config.Dir, "cachedrill-snapshot-")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(g.ctx, func() { _ = file.Close() })
	// Without a name the file goes with the process, however that ends.
	removeErr := os.Remove(file.Name())

	s.mu.Lock()
	defer s.mu.Unlock()
	s.file = file
	w := bufio.NewWriterSize(file, 1<<20)
	for at, seen := range g.config.mostSeen(in.index, s.capacity) {
		product := g.catalog.Product(seen.id, 1)
		_, _ = w.Write(product.Body) // Flush reports the error
		s.assign(at, product)
		s.counts.add(seen.id, int(max(seen.count, 0)))
	}
	return file, errors.Join(removeErr, w.Flush())
}
