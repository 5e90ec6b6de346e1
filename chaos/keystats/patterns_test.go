package keystats

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/cachedrill/cachedrill/record"
)

func letters(rng *rand.Rand, n int) string {
	word := make([]byte, n)
	for i := range word {
		word[i] = byte('a' + rng.IntN(26))
	}
	return string(word)
}

func listedThings() []string {
	_, things, _ := strings.Cut(wordList, "# Things")
	return strings.Fields(things)
}

// fillIn returns the i-th key of a form.
func fillIn(form string, i int) string {
	rng, sum := rand.New(rand.NewPCG(1, uint64(i))), sha256.Sum256(fmt.Append(nil, i))
	word := func() string { // a listed one in every four
		if rng.IntN(4) == 0 {
			return []string{"best", "data", "book", "phone", "admin", "new"}[rng.IntN(6)]
		}
		return letters(rng, 4+rng.IntN(5))
	}
	return strings.NewReplacer(
		"<n>", fmt.Sprint(i),
		"<md5>", fmt.Sprintf("%x", sum[:16]),
		"<uuid>", fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]),
		"<base64>", base64.RawURLEncoding.EncodeToString(sum[:]),
		"<binary>", string(sum[:16]),
		"<name>", word(),
		"<slug>", word()+"-"+word()+"-"+letters(rng, 7),
	).Replace(form)
}

func TestPatterns(t *testing.T) {
	const django = ":1:views.decorators.cache.cache_page..GET."
	for form, want := range map[string]string{
		"product:<n>":                          "product:*",
		"product<n>":                           "product*",
		"product_<n>_reviews":                  "product_*_reviews",
		"api:v2:userProfile:<uuid>":            "api:v2:userProfile:*",
		"global:NameTableSqlStore:<n>":         "global:NameTableSqlStore:*",
		"shangpin:<n>":                         "shangpin:*",
		"config:global":                        "config:global",
		django + "<md5>.<md5>.en-us.UTC":       django + "*.en-us.UTC",
		"WANCache:wiki:page:0:<md5>|#|v":       "WANCache:wiki:page:*|#|v",
		"WANCache:wiki:page:北京<n>|#|v":         "WANCache:wiki:page:*|#|v",
		"wiki:page:<n>-0!canonical":            "wiki:page:*!canonical",
		"views/products/show:<md5>/posts/<n>":  "views/products/show:*/posts/*",
		"laravel_database_laravel_cache_<md5>": "laravel_database_laravel_cache_*",
		"products::SimpleKey [<n>,<n>]":        "products::SimpleKey [*]",
		"user:<name>:cart":                     "user:*:cart",
		"user_<name>x_lock":                    "user_*_lock",
		"<name>:cart":                          "*:cart",
		"post:<slug>":                          "post:*",
		"user:<name>.<name>@mail.example:cart": "user:*:cart",
		"page:https://a.example/shop/<n>?q=1":  "page:https://*",
		"{user:<n>}:orders":                    "{user:*}:orders",
		"<md5>":                                "*",
		"<base64>":                             "*",
		"item:<binary>":                        "item:*",
		"":                                     "*",
	} {
		s := newService()
		const keys = 1000
		for i := range keys {
			s.send(hit(fillIn(form, i)))
		}
		if top := s.Profile(nil).Patterns[0]; top.Pattern != want || top.Hits < keys*97/100 {
			t.Errorf("%s gave %q, with %d in the first; want %q", form, s.patternTexts(), top.Hits, want)
		}
	}
}

func TestAFewNamesAfterAnIDShareARow(t *testing.T) {
	s := newService()
	for _, name := range []string{"Tooltip", "Notifications", "Nstab", "Jumpto", "Privacy", "User-interface"} {
		s.do(hit("messages:" + fillIn("<md5>", 1) + ":" + name + "|#|v"))
	}
	if got := s.patternTexts(); !slices.Equal(got, []string{"messages:*|#|v"}) {
		t.Errorf("got %q", got)
	}
}

func TestEndlessVarietyEndsInOtherPatterns(t *testing.T) {
	words := listedThings()
	s, rng := newService(), rand.New(rand.NewPCG(3, 4))
	s.do(hit(product(1)))
	for range 8000 {
		s.send(miss(fmt.Sprintf("%s:%s/%s", words[rng.IntN(300)], words[rng.IntN(300)], words[rng.IntN(300)])))
	}
	s.do(slices.Repeat([]Event{hit(product(2))}, 1000)...)
	texts := s.patternTexts()
	if len(texts) > maxRows+2 || texts[len(texts)-1] != record.OtherPatterns || s.row(t, "product:*").Hits != 1001 {
		t.Errorf("got %q", texts)
	}
	if len(s.patterns.all) > maxPatterns || len(s.patterns.branches) > maxPrefixes {
		t.Errorf("%d patterns and %d prefixes are kept", len(s.patterns.all), len(s.patterns.branches))
	}
	checkTotals(t, s, nil)
}

func TestVarietyInOneKindOfKeyLeavesRoomForOthers(t *testing.T) {
	words := listedThings()
	s, rng := newService(), rand.New(rand.NewPCG(3, 4))
	for range 8000 {
		s.send(miss(fmt.Sprintf("page:%s/%s/%s", words[rng.IntN(300)], words[rng.IntN(300)], words[rng.IntN(300)])))
	}
	s.do(slices.Repeat([]Event{hit(product(2))}, 1000)...)
	if got := s.row(t, "product:*").Hits; got != 1000 {
		t.Errorf("got %d hits", got)
	}
}

// output plays keys with a token between a prefix and a suffix, and returns the profile as JSON in lower case.
func output(t *testing.T, prefix, token, suffix string, keys int) string {
	t.Helper()
	s := serviceWith(1 << 10)
	for i := range keys {
		key := fillIn(prefix, i) + token + fillIn(suffix, i)
		s.do(miss(key), set(key, 0), hit(key))
	}
	profile := s.Profile(func(key string) bool { return len(key) <= 2 && strings.Trim(key, "0123456789") == "" })
	for _, row := range profile.Patterns {
		isUnprintable := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }
		if row.Pattern == "" || len(row.Pattern) > 200 || strings.ContainsFunc(row.Pattern, isUnprintable) {
			t.Errorf("the pattern %q is not short, printable text", row.Pattern)
		}
	}
	text, err := json.Marshal(profile)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ToLower(string(text))
}

func TestATokenIsInNoOutput(t *testing.T) {
	places := [][2]string{{"", ""}, {"", ":item:<n>"}, {"user:", ":item:<n>"}, {"user_<n>_", ""}, {":1:", ".<n>"}}
	for _, token := range []string{
		"plantedtoken", "CANARY", "Swordfish", "hunter2", "s3cr3t", "zqxjkv", "deadbeefcafe", "4111111111111111",
		"sk_live_abcdef", "correct-horse-battery", "пароль", "a.b.c.d.e.f", "/.:#!/.:",
	} {
		for _, place := range places {
			for _, keys := range []int{1, 40} {
				if got := output(t, place[0], token, place[1], keys); strings.Contains(got, strings.ToLower(token)) {
					t.Errorf("%q is in %s", token, got)
				}
			}
		}
	}
}

func TestAnUnlistedWordIsShownOnlyAsTheFirstOfSeveralKeys(t *testing.T) {
	for _, test := range []struct {
		prefix string
		keys   int
		shown  bool
	}{{"", 40, true}, {"", severalKeys - 1, false}, {"user:", 40, false}, {"<n>:", 40, false}} {
		if got := output(t, test.prefix, "alice", ":<n>", test.keys); strings.Contains(got, "alice") != test.shown {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func FuzzATokenIsInNoOutput(f *testing.F) {
	f.Add("user:", ":<n>", uint64(1), uint8(3))
	f.Add("", "_lock", uint64(2), uint8(20))
	f.Add("a\x00{<binary>}://", "@x.y|#|v==", uint64(3), uint8(9))
	f.Fuzz(func(t *testing.T, prefix, suffix string, seed uint64, keys uint8) {
		token := letters(rand.New(rand.NewPCG(seed, 0)), 12)
		got := output(t, prefix, token, suffix, 1+int(keys%32))
		if strings.Contains(got, token[:8]) || strings.Contains(got, token[4:]) {
			t.Errorf("%q is in %s", token, got)
		}
	})
}

// A shape holds nothing of a key but punctuation, listed words, lone letters and versions.
func FuzzShape(f *testing.F) {
	for _, key := range []string{":1:user_bob_lock", "alice:a@b.c|#|v", "v1-\xff\x00", "__a---b==", "{x}://?"} {
		f.Add([]byte(key))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		ps := newPatternSet()
		ps.include(key, 1)
		text := ps.titles(func(string) bool { return false })[1].text
		if digits := regexp.MustCompile(`\d`).FindAllString(text, -1); len(digits) > 2 {
			t.Errorf("%q has more digits than its versions", text)
		}
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
			if len(word) > 1 && !listed.has(hashWord([]byte(word))) && listed.split([]byte(word)) == 0 {
				t.Errorf("%q has the word %q", text, word)
			}
		}
	})
}

func TestAHotKeyIsNamedOnlyIfItWasSupplied(t *testing.T) {
	supplied := []string{"42", "7", "my-first-post", "shoes/9/red", "best-of-2020", "a\tb"}
	for key, shown := range map[string]bool{
		"product:42":             true,
		"product:43":             false,
		"product:420":            false,
		"product:42:7":           false,
		"shop:7:product:42":      true,
		"shop:8:product:42":      false,
		"product:42:bob":         false,
		"bob:product:42":         false,
		"post:my-first-post:top": true,
		"page:shoes/9/red":       true,
		"post:best-of-2020":      true,
		"post:best-of-2021":      false,
		"post:a\tb":              false,
	} {
		s := newService()
		s.do(hit(key))
		got := s.Profile(func(key string) bool { return slices.Contains(supplied, key) }).HotKeys[0]
		if (got.Key == key) != shown || !shown && got.Key != "" {
			t.Errorf("%q: got %+v", key, got)
		}
	}
}
