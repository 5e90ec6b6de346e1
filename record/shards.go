package record

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxSkew is how far apart shards may start, unless an interval is shorter.
const maxSkew = 500 * time.Millisecond

// checkShards refuses records that are not different shards of one run.
func checkShards(shards []*shard) error {
	seen := map[int]string{}
	for _, s := range shards {
		mine, first := identity(&s.header), identity(&shards[0].header)
		for i, fact := range mine {
			if fact != first[i] {
				return fmt.Errorf("%s is not a shard of the same run as %s: it has %s, not %s",
					s.dir, shards[0].dir, fact, first[i])
			}
		}
		if s.index() < 0 || s.index() >= max(s.header.Shard.Count, 1) {
			return fmt.Errorf("%s calls itself shard %d of %d", s.dir, s.index(), s.header.Shard.Count)
		}
		if other, twice := seen[s.index()]; twice {
			return fmt.Errorf("%s and %s are both shard %d of %d", other, s.dir, s.index(), s.header.Shard.Count)
		}
		seen[s.index()] = s.dir
	}
	return nil
}

// identity is what the shards of one run have in common. The hash comes last,
// because any other difference tells a reader more.
func identity(h *Header) []string {
	var variants []string
	for _, v := range h.Variants {
		variants = append(variants, v.Name)
	}
	return []string{
		fmt.Sprintf("scenario %q", h.Scenario), fmt.Sprint(h.Shard.Count, " shards"), fmt.Sprint("seed ", h.Seed),
		fmt.Sprint("scale ", h.Environment.Scale), fmt.Sprint("duration ", h.Duration),
		fmt.Sprint("interval ", h.Interval), fmt.Sprint("timeout ", h.Timeout), fmt.Sprint(h.Repeats, " repeats"),
		fmt.Sprintf("streams %q", h.Streams), fmt.Sprintf("variants %q", variants),
		fmt.Sprint("format ", h.Format), fmt.Sprint("key files and traces ", h.Inputs),
		fmt.Sprintf("scenario hash %q", h.Hash),
	}
}

func mergedHeader(shards []*shard) Header {
	h := shards[0].header
	h.Notes = append(gatherRemarks(shards, func(s *shard) []string { return s.header.Notes }),
		fmt.Sprintf("Merged from %d of %d shards. Server figures, CPU and faults are shard 0's.",
			len(shards), max(h.Shard.Count, 1)))
	h.Shard = Shard{Count: 1}
	// A shard that came from a log has no such file, and Source must do.
	runnable, _ := os.ReadFile(filepath.Join(shards[0].dir, scenarioFile))
	h.Runnable = string(runnable)
	return h
}

// mergedEnd says how the run ended, given all shards and those that began it.
func mergedEnd(shards, begun []*shard) End {
	problems := gatherRemarks(begun, func(s *shard) []string { return s.run.Problems })
	end := End{
		Ending:       Finished,
		Notes:        gatherRemarks(begun, func(s *shard) []string { return s.run.Notes }),
		Problems:     slices.Concat(missingShardProblems(shards), skewProblems(begun), problems),
		NotFoundURLs: map[string]string{},
		Redone:       begun[0].run.Redone,
		Unknown:      begun[0].run.Unknown,
		Sources:      begun[0].run.Sources,
		Wire:         begun[0].run.Wire,
	}
	for _, s := range begun {
		maps.Copy(end.NotFoundURLs, s.run.NotFoundURLs)
	}
	interrupted := 0
	for _, s := range shards {
		switch {
		case s.run == nil:
			end.Problems = append(end.Problems, fmt.Sprintf("shard %d ended before this run began", s.index()))
		case s.run.Ending == Aborted:
			end.Ending = Aborted
		case s.run.Ending != Finished || s.length < s.header.Duration:
			end.Problems = append(end.Problems,
				fmt.Sprintf("shard %d was cut short after %v of %v", s.index(), s.length, s.header.Duration))
			if s.run.Ending == Interrupted {
				interrupted++
			}
		}
	}
	if interrupted == len(shards) {
		end.Ending = Interrupted
	}
	return end
}

// missingShardProblems names the shards that were not merged, if any.
func missingShardProblems(shards []*shard) []string {
	const mostNamed = 20
	count := shards[0].header.Shard.Count
	var absent []int
	for index := 0; index < count && len(absent) < mostNamed; index++ {
		if !slices.ContainsFunc(shards, func(s *shard) bool { return s.index() == index }) {
			absent = append(absent, index)
		}
	}
	if len(absent) == 0 {
		return nil
	}
	problem := fmt.Sprintf("only %d of %d shards were merged; missing: %s", len(shards), count, shardNames(absent))
	if len(absent) < count-len(shards) {
		problem += " and more"
	}
	return []string{problem}
}

// skewProblems reports shards that started too far apart for their intervals to be added.
func skewProblems(begun []*shard) []string {
	byStart := func(a, b *shard) int { return a.run.At.Compare(b.run.At) }
	first, last := slices.MinFunc(begun, byStart), slices.MaxFunc(begun, byStart)
	apart, allowed := last.run.At.Sub(first.run.At), min(maxSkew, first.header.Interval)
	if apart <= allowed {
		return nil
	}
	return []string{fmt.Sprintf(
		"shard %d started %v after shard %d, and at most %v is allowed; give all shards the same --start-at",
		last.index(), apart.Round(time.Millisecond), first.index(), allowed)}
}

// gatherRemarks lists each remark once, naming the shards that made it unless all did.
func gatherRemarks(shards []*shard, remarks func(*shard) []string) (all []string) {
	from := map[string][]int{}
	for _, s := range shards {
		for _, text := range remarks(s) {
			if from[text] == nil {
				all = append(all, text)
			}
			from[text] = slices.Compact(append(from[text], s.index()))
		}
	}
	for i, text := range all {
		if len(from[text]) < len(shards) {
			all[i] = shardNames(from[text]) + ": " + text
		}
	}
	return all
}

func shardNames(indexes []int) string {
	names := make([]string, len(indexes))
	for i, index := range indexes {
		names[i] = strconv.Itoa(index)
	}
	if len(names) == 1 {
		return "shard " + names[0]
	}
	return "shards " + strings.Join(names, ", ")
}
