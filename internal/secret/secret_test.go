package secret_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
)

func TestExpand(t *testing.T) {
	t.Setenv("SET", "a ${SET} b")
	for text, want := range map[string]string{
		"<${SET}>":        "<a ${SET} b>",
		"$${SET} $${NOT}": "${SET} ${NOT}",
		"$SET {key} ${1}": "$SET {key} ${1}",
	} {
		if got, err := secret.Expand(text); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	if _, err := secret.ExpandAll("${SET}", "${NOT_SET}"); err == nil || !strings.Contains(err.Error(), "NOT_SET") {
		t.Errorf("got %v", err)
	}
	if names := secret.Names("${B} $${C}", "${A} ${B}"); fmt.Sprint(names) != "[A B]" {
		t.Errorf("got %v", names)
	}
}

func TestAValueIsHiddenHoweverItIsPrinted(t *testing.T) {
	const long = `Zq7"Xv/9 Kw+Jp&3Ty<8Rm`
	for name, c := range map[string]struct{ value, printed, want string }{
		"as it is":         {long, "got " + long + ".", "got ${V}."},
		"quoted":           {long, fmt.Sprintf("got %q", long), `got "${V}"`},
		"in a query":       {long, "?a=" + url.QueryEscape(long), "?a=${V}"},
		"cut at the end":   {long, "got " + long[:9] + "...", "got ${V}..."},
		"cut at the head":  {long, "..." + long[11:], "...${V}"},
		"in base64":        {"Zq7Xv9KwJp3T", base64.StdEncoding.EncodeToString([]byte("me:Zq7Xv9KwJp3T")), "bWU6${V}"},
		"one of its lines": {"-----\nZq7Xv\n-----", "bad key Zq7Xv", "bad key ${V}"},
		"its password":     {"mysql://shop:Zq7X@db/", "denied for Zq7X", "denied for ${V}"},
		"short":            {"42", "pin 42, port 6420", "pin ${V}, port 6420"},
		"part of its name": {"V", "got V", "got ${V}"},
		"not ASCII":        {"密码口令很长", "用 密码口令很长 登录", "用 ${V} 登录"},
		"empty":            {"", "nothing", "nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("V", c.value)
			set := secret.FromVariables("${V}")
			if got := set.Hide(c.printed); got != c.want || set.Hide(got) != got {
				t.Errorf("got %q, then %q; want %q", got, set.Hide(got), c.want)
			}
		})
	}
}

func TestAHiddenErrorKeepsItsCause(t *testing.T) {
	t.Setenv("V", "hunter2")
	err := secret.FromVariables("${V}").HideError(fmt.Errorf("hunter2: %w", fs.ErrNotExist))
	if !errors.Is(err, fs.ErrNotExist) || err.Error() != "${V}: file does not exist" {
		t.Error(err)
	}
}

func TestNoCutOfTheOutputLeavesAPieceOfAValue(t *testing.T) {
	const value = "QQQQQQQQ\nZZZZZZZZZZZZZZZZ\nQZ"
	t.Setenv("V", value)
	filter := secret.NewOutputFilter(secret.FromVariables("${V}"), nil)
	for kept := 1; kept <= len(value); kept++ {
		// The second half hides to little, so that the cut end is shown.
		tail := value[len(value)-kept:] + " and " + strings.Repeat("Z", secret.TailSize)
		if got := filter.LastLines(tail[:secret.TailSize], 10); strings.ContainsAny(got, "QZ") {
			t.Errorf("with %d bytes kept: %q", kept, got)
		}
	}
}

func TestOutputHoldsNoArgumentAndNoInheritedSecret(t *testing.T) {
	t.Setenv("DEPLOY_TOKEN", "Zq7Xv9KwJp3T")
	got := secret.NewOutputFilter(nil, []string{"swordfish", "-v"}).LastLines("first\nswordfish -v Zq7Xv9KwJp3T\n", 1)
	if got != "REDACTED -v REDACTED" {
		t.Error(got)
	}
}

func TestRedact(t *testing.T) {
	for _, text := range []string{
		"redis://:hunter2@host", "mysql://me:hun@ter2@host/db", "https://hunter2@host/", "http://host/?a=1&api_key=hunter2",
		"shop:hunter2@tcp(db:3306)/shop", "default:hunter2@10.0.0.1:6379", "host=db password='a hunter2'",
		"DB_PASS=hunter2 ./run",
		`{"password": "hunter2"}`, `{password: 'hunter2'}`, "<a><password>hunter2</password></a>", "X-Api-Key: hunter2",
		"redis-cli -h cache -a hunter2 flushall", "mysql -uroot -phunter2 -e 'select 1'", "run --token hunter2",
		"curl -u me:hunter2 http://host", "curl -H 'Authorization: Bearer hunter2'", "ALTER USER me IDENTIFIED BY 'hunter2'",
	} {
		if got := secret.Redact(text); strings.Contains(got, "ter2") || secret.Redact(got) != got {
			t.Errorf("%s became %s, then %s", text, got, secret.Redact(got))
		}
	}
	for _, text := range []string{
		"redis://:${PASSWORD}@host", "http://host:80/p/{key}?page=3", `{"email":"me@example.com"}`,
		"postgres://shop@db/shop", "mysql+pymysql://shop@db:3306/shop",
		"redis:7.4@sha256:12ab", "ls -a /tmp", "mysql -uroot -p${PW}", "docker run -p8080:80 shop",
		`Get "http://host/?sig=REDACTED": EOF`, "such as /p?token=${TOKEN}; check it",
	} {
		if got := secret.Redact(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestWhatAResultKeepsOfAScenario(t *testing.T) {
	scenario, err := settings.Parse("s.yaml", []byte(`
target:
  command: [shop, --port, "8080", --password, hunter2]
  reset: [/usr/bin/mysql, -uroot, -phunter2]
  env: {POOL: "20", DB_PW: hunter2}
  body: "<a>pears</a>"
  metrics: {redis: "me:a hunter2/@cache", database: "mysql://me:${PW}@db"}
variants: {b: {target: {stop: [halt, now]}}}
traffic: {s: {request: {body: plums, headers: {X-Shop: hunter2}}}}
faults: [{run: [sh, -c, "redis-cli -a hunter2 ping"], undo: [mend, gently]}]`))
	if err != nil {
		t.Fatal(err)
	}
	saved, recorded := secret.RedactScenario(scenario).YAML(), secret.OmitFromScenario(scenario).YAML()
	if strings.Contains(saved+recorded, "hunter2") {
		t.Errorf("a password is kept:\n%s\n%s", saved, recorded)
	}
	for _, value := range []string{"8080", "-uroot", "POOL: 20", "pears", "now", "plums", "redis-cli", "gently"} {
		if !strings.Contains(saved, value) || strings.Contains(recorded, value) {
			t.Errorf("%s must be in the saved scenario alone:\n%s\n%s", value, saved, recorded)
		}
	}
	for _, value := range []string{"shop", "POOL", "${PW}", "halt"} {
		if !strings.Contains(recorded, value) {
			t.Errorf("the record lacks %s:\n%s", value, recorded)
		}
	}
	if secret.ForRecord("target.body", "pears") == secret.ForRecord("target.body", "plums") {
		t.Error("two bodies cannot be told apart")
	}
}
