package keystats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A pattern's name suggests a use, but one company's "lease" is a lock and another's is a flat to let.
// So behaviour that only a cache has outweighs the name.

const (
	longestNumber    = 20  // bytes in a 64-bit integer
	longestLockValue = 256 // bytes that name a lock's owner
	fewestHits       = 8   // to go against a name
)

// classify decides what the pattern's keys are for. Without a sign of another use, they are a cache.
func (p *pattern) classify() {
	switch {
	case p.named != "" && !p.isCacheDespiteName():
		p.use = p.named
	case p.increments > 0 && 2*p.increments >= p.writes && p.size.max <= longestNumber:
		p.use = record.UseCounter
	case p.behavesAsLock():
		p.use = record.UseLock
	default:
		p.use = record.UseCache
	}
	p.isCache = p.use == record.UseCache
}

// hitsEver includes those before t=0, and those under any use.
func (p *pattern) hitsEver() int64 { return p.size.count - p.writes }

// behavesAsLock reports whether the keys are mostly added unprompted, are soon removed, and are seldom read.
func (p *pattern) behavesAsLock() bool {
	return p.mayBeLock() && 4*p.released >= p.acquired && p.hitsEver() <= 10*p.released &&
		p.size.max <= longestLockValue
}

// mayBeLock reports whether the keys are mostly added unprompted.
func (p *pattern) mayBeLock() bool { return 2*p.acquired > p.writes }

func (p *pattern) isCacheDespiteName() bool {
	switch p.named {
	case record.UseLock:
		isOnlyRead := !p.contended && 4*p.released <= p.writes && p.hitsEver() >= fewestHits
		return p.size.max > longestLockValue || isOnlyRead && p.keys.atLeast() >= severalKeys
	case record.UseSession:
		// A session has a long ID, and a name that ends in "session". One of the two leaves it to behaviour.
		if p.hasToken != p.namesAnotherThing {
			return p.namesAnotherThing
		}
		return p.isReadThrough()
	}
	return false // a rate limiter that has tripped is only read, just as a cache is
}

// isReadThrough reports whether misses are filled, and values are read far more often than they are changed.
func (p *pattern) isReadThrough() bool {
	return p.fills > 0 && p.hitsEver() >= max(fewestHits, 4*(p.writes-p.fills))
}

// useWords are the words that say what a key is for.
var useWords = map[string]record.KeyUse{
	"lock": record.UseLock, "mutex": record.UseLock, "lease": record.UseLock, "semaphore": record.UseLock,
	"redlock": record.UseLock,

	"session": record.UseSession, "sess": record.UseSession, "mwsession": record.UseSession,
	"sessionid": record.UseSession, "jsessionid": record.UseSession, "phpsessid": record.UseSession,

	"ratelimit": record.UseCounter, "ratelimiter": record.UseCounter, "limiter": record.UseCounter,
	"throttle": record.UseCounter, "throttler": record.UseCounter,
}

// sessionParts are the words after which "session" still names a session, as in "session_data".
var sessionParts = strings.Fields("id key token data store storage state info meta cache user cart")

// useByName returns the use that a shape and its names suggest, or "". A lock on a session is a lock.
// namesAnotherThing says that "session" only qualifies the next word, as in "session_catalog".
func useByName(shape string, names []string) (named record.KeyUse, namesAnotherThing bool) {
	if strings.HasSuffix(shape, "|#|m") { // the mutex of MediaWiki's WANObjectCache
		return record.UseLock, false
	}
	endsPhrase := func(r rune) bool { return r == mask || classes[byte(r)]&separator != 0 }
	previous := ""
	for _, phrase := range append(strings.FieldsFunc(shape, endsPhrase), names...) {
		words := wordsOf(phrase)
		for i, word := range words {
			use := cmp.Or(useWords[word], useWords[strings.TrimSuffix(word, "s")], useWords[previous+word])
			previous = word
			if use == "" || named == record.UseLock {
				continue
			}
			named = use
			namesAnotherThing = i+1 < len(words) && !slices.Contains(sessionParts, strings.TrimSuffix(words[i+1], "s"))
		}
	}
	return named, namesAnotherThing
}
