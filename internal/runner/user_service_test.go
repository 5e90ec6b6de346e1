package runner_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
)

func TestTargetVariantsAreResetStartedAndAwaited(t *testing.T) {
	d := newDrill(t)
	first := d.run(verdict.NotJudged, d.child("SAY: kettle")+`
  reset: [sh, -c, 'printf "reset $SAY;" >>events']
  outcomes: [{status: 200, body_contains: loading, is: degraded}]
variants: {a: {}, b: {target: {env: {SAY: loading}}}}
`)
	second := record.NewWindow(d.rec.Runs[1].Intervals)
	if first.Count(record.OK) != 100 || second.Count(record.Degraded) != 100 {
		t.Errorf("want 100 ok, then 100 degraded:\n%s", &d.log)
	}
	if got := d.file("events"); got != "reset kettle;start kettle;reset loading;start loading;" {
		t.Error(got)
	}
}

func TestTargetServiceIsRestarted(t *testing.T) {
	d := newDrill(t)
	const restart = "faults: [{at: 250ms, for: 250ms, kind: service_restart}]"
	w := d.run(verdict.NotJudged, d.child("SAY: a")+restart, "duration=3s")
	if got := d.file("events"); got != "start a;start a;" || w.Count(record.Failed) == 0 {
		t.Errorf("%s\n%s", got, &d.log)
	}
}

func TestTargetSettlingIsSentButNotCounted(t *testing.T) {
	d := newDrill(t)
	var seen atomic.Int64
	_, target := d.serve(func(http.ResponseWriter, *http.Request) { seen.Add(1) })
	w := d.run(verdict.NotJudged, target+"settle: 500ms")
	if w.Count(record.Offered) != 100 || seen.Load() <= 100 || seen.Load() > 150 {
		t.Errorf("counted %d, and the service saw %d", w.Count(record.Offered), seen.Load())
	}
	if _, measured := w.Total(record.DBDemand); measured {
		t.Error("db_demand has no source, but has a value")
	}
}

const execFault = "faults: [{at: 0s, for: 50s, kind: exec, run: [touch, broken], undo: [mv, broken, mended]}]\n"

func TestTargetAbortStopsTheRunsAndUndoes(t *testing.T) {
	d := newDrill(t)
	_, target := d.serve(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat(filepath.Join(d.dir, "broken")); err == nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	d.Repeat = 2
	d.run(verdict.Fail, target+execFault+"abort: [{metric: availability, below: 80%, for: 500ms}]", "duration=1m")
	_, err := os.Stat(filepath.Join(d.dir, "mended"))
	if err != nil || len(d.rec.Runs) != 1 || d.rec.Runs[0].Ending != record.Aborted {
		t.Errorf("%v\n%s", err, &d.log)
	}
}

func TestTargetInterruptUndoes(t *testing.T) {
	d := newDrill(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, target := d.serve(func(http.ResponseWriter, *http.Request) {
		if _, err := os.Stat(filepath.Join(d.dir, "broken")); err == nil {
			interrupt()
		}
	})
	if err := d.try(ctx, target+execFault, "duration=1m"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(d.dir, "mended")); err != nil || d.rec.Runs[0].Ending != record.Interrupted {
		t.Errorf("%v\n%s", err, &d.log)
	}
}

func TestTargetExpireTakesOnlyTheNamedKeys(t *testing.T) {
	d, cache := newDrill(t), miniredis.RunT(t)
	for _, sku := range []string{"b", "a", "c"} {
		if err := cache.Set("product:"+sku, "page"); err != nil {
			t.Fatal(err)
		}
	}
	d.write("skus.txt", "\ufeffb\r\na\r\nc\r\n")
	_, target := d.serve(answerAll)
	yaml := fmt.Sprintf(`%s  redis_key: "product:{key}"
proxies: {redis: {listen: %q, upstream: %q}}
faults: [{at: 0s, kind: expire, top: 2}]`, target, d.freeAddress(), cache.Addr())
	const keys = "traffic.shoppers.keys.file=skus.txt"
	err := d.try(t.Context(), yaml, keys)
	if !errors.As(err, new(system.InputError)) || !strings.Contains(err.Error(), "--allow-expire") {
		t.Fatalf("without permission: %v", err)
	}
	d.AllowExpire = true
	d.run(verdict.NotJudged, yaml, keys)
	d.said("warning: the proxies stop")
	cache.FastForward(time.Second)
	if fmt.Sprint(cache.Keys()) != "[product:c]" {
		t.Errorf("left: %v", cache.Keys())
	}

	d = newDrill(t)
	d.AllowExpire = true
	d.run(verdict.Invalid, yaml)
	d.said("is target.redis_key right?")
}

func TestTargetFaultOnAnUnusedProxyIsInvalid(t *testing.T) {
	d := newDrill(t)
	_, target := d.serve(answerAll)
	proxy := fmt.Sprintf("proxies: {redis: {listen: %q, upstream: %q}}\n", d.freeAddress(), miniredis.RunT(t).Addr())
	d.run(verdict.Invalid, target+proxy+"faults: [{at: 0s, kind: redis_down}]")
	d.said("fault redis_down")
}

func TestTargetMistakesAreNamedBeforeAnyLoad(t *testing.T) {
	d := newDrill(t)
	url, target := d.serve(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		if r.URL.Path != "/health" {
			t.Errorf("load was sent: %s", r.URL)
		}
	})
	nobody := fmt.Sprintf("target:\n  url: http://%s/{key}\n", d.freeAddress())
	deadUpstream := fmt.Sprintf("proxies: {database: {listen: %q, upstream: %q}}", d.freeAddress(), d.freeAddress())
	for want, yaml := range map[string]string{
		"cannot be reached":         nobody,
		"no such port":              nobody + "  command: [sh, -c, 'echo no such port; exit 1']",
		"drilled in its place":      target + "  command: [sleep, '9']",
		"target.reset":              target + "  reset: ['false']",
		"within start_timeout":      target + "  start_timeout: 50ms\n  ready: " + url + "/health",
		"missing.sh":                target + "faults: [{at: 0s, kind: exec, run: ['true'], undo: [./missing.sh]}]",
		"OWN_NOT_SET":               target + "  env: {A: '${OWN_NOT_SET}'}",
		"both redis_hits and":       target + "  metrics: {prometheus: " + url + ", series: {redis_hits: a}}",
		"is not a series":           target + "  metrics: {prometheus: " + url + ", series: {db_queries: 'rate(a[1m])'}}",
		"proxies.database.upstream": target + deadUpstream,
	} {
		if err := d.try(t.Context(), yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTargetSecretsReachNoFileOrTerminal(t *testing.T) {
	t.Setenv("OWN_TOKEN", `hush"token`)
	cache := miniredis.RunT(t)
	cache.RequireAuth("hush-redis")
	d := newDrill(t)
	d.run(verdict.Invalid, d.child("LEAK: yes, DB_PASSWORD: hush-env")+fmt.Sprintf(`
  headers: {Authorization: Bearer hush-written, X-Key: "${OWN_TOKEN}"}
  metrics: {redis: "redis://:hush-redis@%s"}
faults: [{at: 0s, kind: exec, run: [sh, -c, 'echo "$OWN_TOKEN"; exit 1', --password, hush-flag]}]
`, cache.Addr()), "target.headers.Cookie=hush-set")
	d.said(`dying: ${OWN_TOKEN} REDACTED"`)
	out := filepath.Join(d.dir, "out")
	if err := report.New(d.rec).Write(out); err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{"the terminal": d.log.String()}
	files, _ := os.ReadDir(out)
	for _, file := range files {
		texts[file.Name()] = d.file("out/" + file.Name())
	}
	_, target := d.serve(answerAll)
	for name, yaml := range map[string]string{
		"redis":    `  metrics: {redis: "redis://:hush-wrong@` + cache.Addr() + `"}`,
		"database": `  metrics: {database: "mysql://shop:hush-db@` + d.freeAddress() + `"}`,
		"prometheus": `  metrics: {prometheus: "http://me:hush-basic@` + d.freeAddress() +
			`/?token=hush-query", series: {db_queries: a}}`,
		"reset": `  env: {URL: "mysql://shop:hush-url@db"}` + "\n" +
			`  reset: [sh, -c, 'echo $URL | cut -c14-21; exit 1']`,
	} {
		err := newDrill(t).try(t.Context(), target+yaml)
		texts[name] = fmt.Sprint(err)
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	for name, text := range texts {
		// The mark after the word tells a secret from a chance run of base64.
		if found := regexp.MustCompile(`hush[-"\\&].{0,9}`).FindString(text); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
}
