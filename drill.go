// Package cachedrill runs a scenario from Go, typically in a test, against an
// [http.Handler], a URL or the reference service.
//
// Fill in a [Drill] and run it. The [Result] says whether it passed ([Result.Err], or its
// [Verdict]), and gives the counts and latencies of any part of it ([Result.Window]).
// An [Audit] needs no scenario: it finds which of the classic cache failures a service has.
// Neither changes any setting of the process that it runs in.
package cachedrill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Drill is a scenario and what to run it on. The fields after Handler are the
// flags of `cachedrill run`, and may be left out.
type Drill struct {
	// Scenario is the name of a built-in scenario, or a file. YAML is a
	// scenario's text. Give one of the two.
	Scenario, YAML string

	// URL takes the place of the scenario's target.url; {key} stands for the key.
	URL string
	// Handler is served on loopback while the drill lasts. URL is then just a
	// path, such as /products/{key}.
	Handler http.Handler

	Set         []string // each PATH=VALUE
	Variants    []string
	Scale       float64
	Repeat      int
	Redis, DB   string
	AllowExpire bool
	Out         string    // a new folder for the report; by default none is kept
	Log         io.Writer // for progress and the table of results, such as t.Output()
}

// Run runs the drill. The error says that it could not be run, or was cut short
// by ctx, in which case there may be a partial result too. Whether it passed is
// [Result.Err].
func (d Drill) Run(ctx context.Context) (_ *Result, err error) {
	url, stopServing, err := serve(d.Handler, d.URL)
	if err != nil {
		return nil, err
	}
	defer stopServing()
	document, err := d.document(url)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(d.Log, io.Discard)
	r := runner.New(runner.Options{
		Redis: d.Redis, DB: d.DB, Repeat: d.Repeat, AllowExpire: d.AllowExpire, Log: log,
		Progress: func(h record.Header) runner.Sink { return report.NewProgress(log, h, false) },
	})
	defer func() { err = errors.Join(err, r.Close()) }()
	s, err := r.Prepare(ctx, document, scenarios.Options{Variants: d.Variants, Scale: d.Scale})
	if err != nil {
		return nil, document.Secrets().HideError(err)
	}
	dir, cleanUp, err := resultFolder(d.Out)
	if err != nil {
		return nil, err
	}
	defer cleanUp()
	rec, err := r.Run(ctx, s, dir)
	if rec == nil {
		return nil, err
	}
	judged := report.New(rec)
	judged.Table(log, false)
	if d.Out != "" {
		err = errors.Join(err, judged.Write(dir))
	}
	return &Result{judged.Result, rec}, err
}

func (d Drill) document(url string) (scenarios.Document, error) {
	document, err := openScenario(d.Scenario, d.YAML, "drill.yaml")
	if err != nil {
		return document, err
	}
	if url != "" {
		d.Set = append(slices.Clip(d.Set), fmt.Sprintf("target.url=%q", url))
	}
	document, err = document.Set(d.Set...)
	if _, isAudit := document.At("audit"); isAudit {
		return document, errors.New("this scenario names the checks of an audit; run it with cachedrill.Audit")
	}
	return document, err
}

// openScenario takes the fields Scenario and YAML. Errors call the second yamlName.
func openScenario(nameOrFile, yaml, yamlName string) (scenarios.Document, error) {
	switch {
	case (nameOrFile == "") == (yaml == ""):
		return scenarios.Document{}, errors.New("give either Scenario or YAML")
	case yaml != "":
		return scenarios.Parse(yamlName, ".", []byte(yaml))
	}
	return scenarios.Open(nameOrFile)
}
