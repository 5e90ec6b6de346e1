package audit

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"unicode"
)

// inventKeys returns up to n distinct keys that look like the listed ones, and are not among them.
// A service may refuse a malformed key without a lookup, which would prove nothing.
func (p *keyPool) inventKeys(n int) []string {
	return p.unlisted(n, func() string { return inventLike(p.all[p.random.IntN(len(p.all))], p.random) })
}

// unlisted draws up to n distinct keys that are not listed.
func (p *keyPool) unlisted(n int, draw func() string) []string {
	taken := map[string]bool{}
	for _, key := range p.all {
		taken[key] = true
	}
	var invented []string
	for try := 0; len(invented) < n && try < 20*n; try++ {
		key := draw()
		if !taken[key] {
			taken[key], invented = true, append(invented, key)
		}
	}
	return invented
}

// inventLike changes the part of a key that looks like an ID.
func inventLike(key string, random *rand.Rand) string {
	// A key may be a path, of which only the last part is changed.
	path, query, hasQuery := strings.Cut(key, "?")
	start := strings.LastIndex(strings.TrimRight(path, "/"), "/") + 1
	if hasQuery && strings.ContainsFunc(query, unicode.IsDigit) {
		start = len(path) + 1 + strings.LastIndex(query, "=") + 1
	}
	id := strings.TrimRight(key[start:], "/")
	return key[:start] + inventID(id, random) + key[start+len(id):]
}

func inventID(id string, random *rand.Rand) string {
	// The number is far above most tables' IDs, and still fits a 32-bit column.
	if n, isNumber := parseID(id); isNumber && n < math.MaxInt32/2 {
		return strconv.Itoa(math.MaxInt32/2 + random.IntN(math.MaxInt32/2))
	}
	changed := []byte(id)
	hasDigit := strings.ContainsFunc(id, unicode.IsDigit)
	// The first characters are often a prefix that must stay, and so are a UUID's version and variant.
	const changedCharacters = 10
	for i := max(len(changed)-changedCharacters, min(1, len(changed)-1), 0); i < len(changed); i++ {
		for _, class := range []string{"0123456789", "abcdef", "ABCDEF", "ghijklmnopqrstuvwxyz", "GHIJKLMNOPQRSTUVWXYZ"} {
			isKept := hasDigit && class[0] != '0' && len(id) < 16
			if strings.IndexByte(class, id[i]) >= 0 && !isKept {
				changed[i] = class[random.IntN(len(class))]
			}
		}
	}
	return string(changed)
}

// parseID reads a number with no sign and no leading zero.
func parseID(key string) (n int64, isNumber bool) {
	n, err := strconv.ParseInt(key, 10, 64)
	return n, err == nil && n > 0 && strconv.FormatInt(n, 10) == key
}

// highestID is 0 unless all the listed keys are numbers.
func (p *keyPool) highestID() (highest int64) {
	for _, key := range p.all {
		id, isNumber := parseID(key)
		if !isNumber {
			return 0
		}
		highest = max(highest, id)
	}
	return highest
}

// justPastTheEnd returns the next n IDs after the highest listed one, or none if the keys are not numbers.
func (p *keyPool) justPastTheEnd(n int64) (keys []string) {
	highest := p.highestID()
	for i := int64(1); highest > 0 && i <= n; i++ {
		keys = append(keys, strconv.FormatInt(highest+i, 10))
	}
	return keys
}

// inventNearbyIDs returns up to n unlisted IDs, of up to twice the highest listed one. It returns none if the keys
// are not numbers.
func (p *keyPool) inventNearbyIDs(n int) []string {
	highest := p.highestID()
	if highest == 0 || highest > math.MaxInt64/2 {
		return nil
	}
	return p.unlisted(n, func() string { return strconv.FormatInt(1+p.random.Int64N(2*highest), 10) })
}

// ownQueries returns a test of whether a query is one that cached reads of other keys do not explain.
func (b *baseline) ownQueries() func(query) bool {
	seen, identities := map[uint64]bool{}, map[string]int{}
	for _, q := range b.calm.queries {
		if !seen[q.identity] {
			seen[q.identity] = true
			identities[q.statement]++
		}
	}
	// Calm traffic read each key twice or more. So a statement that never came twice with the same
	// parameters depends on something else than the key, such as the time.
	runs := b.calm.countByStatement()
	return func(q query) bool {
		alwaysDiffers := runs[q.statement] > 1 && identities[q.statement] == runs[q.statement]
		return q.isRead && !seen[q.identity] && (!alwaysDiffers || b.isRebuildQuery(q))
	}
}

// notAnsweredAsAbsent is the result when invented keys got other answers than "not found".
func notAnsweredAsAbsent(all answers) result {
	if len(all) == 0 {
		return unknown("No absent key could be made up. Give keys that hold an ID, with --keys.")
	}
	return unknown("Keys that were made up to be absent got %s. If that means \"not found\", "+
		"say so in target.outcomes of a scenario file.", all.commonest().describe())
}
