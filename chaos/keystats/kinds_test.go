package keystats

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestUnlistedNounsKeepTheirOwnRows(t *testing.T) {
	for _, form := range []string{
		"acme:NOUN:<n>", "Acme:NOUN:<uuid>", "acme:<n>:NOUN", "acme_NOUN_<n>", "AcmeNOUN<n>", "ACME::NOUN::<slug>",
		"商店:NOUN:<n>", "views/NOUN/<n>-<md5>", "{NOUN-<n>}:price", "page:https://a.example/NOUN/<n>",
	} {
		s := newService()
		for i := range 200 {
			key := func(noun string) string { return fillIn(strings.Replace(form, "NOUN", noun, 1), i) }
			s.do(miss(key("Gizmo")), set(key("Gizmo"), time.Minute), hit(key("Gizmo")), hit(key("Gizmo")))
			s.do(miss(key("Größe")), set(key("Größe"), time.Hour))
			s.do(on(Increment, key("Aufrufe")), Event{Op: Hit, Key: []byte(key("Aufrufe")), Size: 2})
		}
		var got []string
		for _, row := range s.Profile(nil).Patterns {
			// A few keys have a listed word in their slug, or no digit in their ID.
			if row.Hits+row.Misses > 150 {
				got = append(got, fmt.Sprint(row.Use, " ", row.TTL.Min, " ", row.TTL.Max))
			}
		}
		slices.Sort(got)
		want := []string{"cache 3600000 3600000", "cache 60000 60000", "counter 0 0"}
		if hits := s.Counts()[record.RedisHits]; !slices.Equal(got, want) || hits != 400 {
			t.Errorf("%s gave %d hits and the rows %q: %q", form, hits, s.patternTexts(), got)
		}
	}
}

func TestManyFirstWordsKeepTheirOwnRows(t *testing.T) {
	s := newService()
	nouns := strings.Fields("kunde ware lager preis konto steuer rabatt marke paket beleg")
	for i := range 50 {
		for _, noun := range nouns {
			s.do(hit(fmt.Sprint(noun, ":", i)))
		}
	}
	if got := s.patternTexts(); len(got) != len(nouns) {
		t.Errorf("got %q", got)
	}
}

func TestNamesThatAreDataShareARow(t *testing.T) {
	s, rng := newService(), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		name := "x" + letters(rng, 9)
		for i := range 3 {
			s.send(hit(fmt.Sprintf("user:%s:%s:%d", name, letters(rng, 12), i)))
		}
	}
	if got := s.patternTexts(); !slices.Equal(got, []string{"user:*"}) || len(s.patterns.all) > maxKinds/2 {
		t.Errorf("got %q of %d patterns", got, len(s.patterns.all))
	}
}

func TestAKindIsNamedOnlyByTheScenariosURL(t *testing.T) {
	s := newService()
	for i := range 50 {
		s.do(hit(fmt.Sprint("acme:Gizmo:", i)), hit(fmt.Sprint("acme:doodad:", i)))
	}
	words := WordsOfURL("http://doodad:doodad@doodad/gizmos/{key}?token=doodad")
	rows := s.Profile(func(word string) bool { return slices.Contains(words, word) }).Patterns
	if len(rows) != 2 || rows[0].Pattern != "acme:* (gizmo)" || rows[1].Pattern != "acme:* (kind 2)" {
		t.Errorf("got %+v", rows)
	}
}

func TestBehaviourOutweighsAName(t *testing.T) {
	small := func(op Op, key string) Event { return Event{Op: op, Key: []byte(key), Size: 40, TTL: time.Hour} }
	readThrough := func(k string) []Event { return []Event{miss(k), small(Write, k), small(Hit, k), small(Hit, k)} }
	onlyRead := func(k string) []Event { return []Event{hit(k)} }
	rewritten := func(k string) []Event { return []Event{miss(k), set(k, time.Hour), hit(k), set(k, time.Hour)} }
	loggedIn := func(k string) []Event { return []Event{set(k, time.Hour), hit(k), hit(k)} }
	polled := func(k string) []Event { return []Event{add(k, 16), small(Hit, k), small(Hit, k)} }
	unguarded := func(k string) []Event { return append(readThrough(k), on(Delete, k)) }
	for _, test := range []struct {
		form   string
		events func(string) []Event
		want   record.KeyUse
	}{
		{"lease:<n>", onlyRead, record.UseCache},
		{"lease:<n>", readThrough, record.UseCache},
		{"lease:<n>", polled, record.UseLock},
		{"lock:<n>", unguarded, record.UseLock},
		{"gizmoLock:<n>", polled, record.UseLock},
		{"possession:<md5>", onlyRead, record.UseCache},
		{"session_catalog:<n>", onlyRead, record.UseCache},
		{"session_catalog:<uuid>", readThrough, record.UseCache},
		{"conference:session:<n>", readThrough, record.UseCache},
		{"session:<md5>", readThrough, record.UseSession},
		{"session:<n>", rewritten, record.UseSession},
		{"user:<n>:session", loggedIn, record.UseSession},
		{"session_data:<n>", onlyRead, record.UseSession},
		{"sessionid:<md5>", onlyRead, record.UseSession},
		{"Acme_session_<md5>", onlyRead, record.UseSession},
		{"spring:session:sessions:<uuid>", onlyRead, record.UseSession},
		{":1:django.contrib.sessions.cache<md5>", readThrough, record.UseSession},
	} {
		s := newService()
		for i := range 40 {
			s.do(test.events(fillIn(test.form, i))...)
		}
		if got := s.Profile(nil).Patterns[0]; got.Use != test.want {
			t.Errorf("%s is a %s, want a %s", test.form, got.Use, test.want)
		}
		if expirable := s.hottestKeys(1) != nil; expirable != (test.want == record.UseCache) {
			t.Errorf("%s: expirable is %t", test.form, expirable)
		}
	}
}

func TestFixedTTLsAreToldFromJitter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	seconds := func(n int) time.Duration { return time.Duration(n) * time.Second }
	for name, test := range map[string]struct {
		ttl   func(elapsed time.Duration) time.Duration
		fixed bool
	}{
		"five caches": {func(time.Duration) time.Duration { return seconds(60 << rng.IntN(5)) }, true},
		"a deadline":  {func(elapsed time.Duration) time.Duration { return time.Minute - elapsed }, true},
		"a rounded deadline": {
			func(elapsed time.Duration) time.Duration { return (time.Minute - elapsed).Truncate(time.Second) }, true,
		},
		"wide jitter":   {func(time.Duration) time.Duration { return seconds(300 + rng.IntN(300)) }, false},
		"narrow jitter": {func(time.Duration) time.Duration { return seconds(3 + rng.IntN(5)) }, false},
		"fine jitter":   {func(time.Duration) time.Duration { return time.Duration(1000+rng.IntN(300)) * ms }, false},
	} {
		s := newService()
		for i := range 300 {
			s.sleep(100 * ms)
			s.send(set(product(i), test.ttl(time.Duration(i)*100*ms)))
		}
		if got := s.row(t, "product:*").FixedTTLs; got != test.fixed {
			t.Errorf("%s: FixedTTLs is %t", name, got)
		}
	}
}

func TestAHashWhoseFieldsVanishHasAHerd(t *testing.T) {
	s := newService()
	fields := func(op Op, names uint32) Event {
		return Event{Op: op, Key: []byte(product(1)), OfField: true, Fields: names}
	}
	s.do(fields(Hit, 1), fields(Miss, 2), fields(Miss, 1), fields(Miss, 1), fields(Miss, 1))
	if got := s.Counts(); got[record.LostMisses] != 1 || got[record.HerdMisses] != 2 {
		t.Errorf("got %v", got)
	}
}

func TestIDsBesideANameAreNotTakenForManyNames(t *testing.T) {
	s := newService()
	for i := range 100 {
		s.do(hit(fillIn("Acme_Gizmo_<n>", i)), hit(fillIn("<md5>", i)), hit(fillIn("cart_doodad_<n>", i)))
	}
	if got := s.row(t, "cart_*").Hits; got != 100 {
		t.Errorf("got %d hits", got)
	}
}
