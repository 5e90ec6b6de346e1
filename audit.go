package cachedrill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cachedrill/cachedrill/internal/auditflags"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/study/audit"
	"github.com/cachedrill/cachedrill/report/auditreport"
	"github.com/cachedrill/cachedrill/report/document"
	"github.com/cachedrill/cachedrill/target/cache"
)

// An Audit finds which of the classic cache failures a service has. Its fields are the flags of
// `cachedrill audit`, and errors call them by those names. URL and RedisListen are enough, and so is a scenario.
type Audit struct {
	// URL is a read of the service; {key} stands for the key.
	URL string
	// Handler is served on loopback while the audit lasts. URL is then just a path, such as /products/{key}.
	// The proxies are up only during Run, so its clients must connect on demand.
	Handler http.Handler
	// Command starts the service once the proxies are up. Ready is a URL that answers 2xx once it is ready.
	Command []string
	Ready   string

	// Scenario is a file that gives the target, the proxies and the keys, and YAML is the text of one.
	// The other fields override it.
	Scenario, YAML string
	Variant        string
	Set            []string // each PATH=VALUE

	// RedisListen is the address at which the service looks for Redis. Redis is the server behind it, as
	// host:port or a URL; or auto, local, docker or embedded for a throwaway one, which is the default.
	RedisListen, Redis string
	// DBListen is the address at which the service looks for its database. DB is the server behind it, as
	// host:port or a URL. Without them, the checks that watch queries are unknown.
	DBListen, DB string
	AllowExpire  bool // the audit may remove keys from a Redis that it did not start

	Keys      string   // a file of keys that exist, most popular first
	IDs       int64    // or else the IDs from 1 to this exist; with neither, the audit finds out
	Headers   []string // each "Name: value"
	Write     string   // a request that changes what {key} reads, such as "PUT /products/{key}"
	WriteBody string
	Timeout   time.Duration // of the clients; 1s by default

	Rate float64 // of the checks, in requests a second; by default one that the service holds easily
	Peak float64 // the real load, to which the evidence is carried over

	Only   []string // the checks to run; by default all
	Accept []string // the checks whose failures are known, and are no error

	Out string    // a new folder for the report and the scenarios that reproduce failures; by default none is kept
	Log io.Writer // for progress and the report card, such as t.Output()
}

// Run runs the audit. The error says that it could not be run, or was cut short by ctx, in which case
// there may be a partial result too. Whether the service passed is [AuditResult.Err].
func (a Audit) Run(ctx context.Context) (_ *AuditResult, err error) {
	url, stopServing, err := serve(a.Handler, a.URL)
	if err != nil {
		return nil, err
	}
	defer stopServing()
	flags, err := a.flags(url)
	if err != nil {
		return nil, err
	}
	setup, err := flags.Setup()
	if err != nil {
		return nil, err
	}
	dir, cleanUp, err := resultFolder(a.Out)
	if err != nil {
		return nil, err
	}
	defer cleanUp()

	log := cmp.Or(a.Log, io.Discard)
	options := flags.RunnerOptions()
	options.Log = log
	setup.Runner = runner.New(options)
	defer func() { err = errors.Join(err, setup.Runner.Close()) }()
	setup.Dir = func(string) string { return dir }
	setup.Checked = auditreport.NewProgress(log, false).Checked
	found, _, err := audit.Run(ctx, setup)
	if err != nil {
		return nil, setup.Document.Secrets().HideError(err)
	}

	result := &AuditResult{found}
	if a.Out == "" {
		result.forgetScenarios()
	}
	card := auditreport.New(result.Audit, cache.Sources)
	fmt.Fprint(log, "\n", card.Text(dir, document.Terminal{}))
	if a.Out != "" {
		err = card.Write(dir)
	}
	if found.Verdict == Interrupted {
		err = errors.Join(err, ctx.Err())
	}
	return result, err
}

func (a Audit) flags(url string) (auditflags.Flags, error) {
	flags := auditflags.Flags{
		URL: url, Command: a.Command, Ready: a.Ready, Variant: a.Variant, Set: a.Set,
		RedisListen: a.RedisListen, Redis: a.Redis, DBListen: a.DBListen, DB: a.DB, AllowExpire: a.AllowExpire,
		Keys: a.Keys, IDs: a.IDs, Headers: a.Headers, Write: a.Write, WriteBody: a.WriteBody, Timeout: a.Timeout,
		Rate: a.Rate, Peak: a.Peak, Only: a.Only, Accept: a.Accept,
	}
	hasScenario := a.Scenario != "" || a.YAML != ""
	switch {
	case a.Handler != nil && len(a.Command) > 0:
		return flags, errors.New("an Audit takes either Handler or Command")
	case !hasScenario && url == "":
		return flags, errors.New("an Audit needs a URL or a scenario")
	case !hasScenario:
		return flags, nil
	}
	scenario, err := openScenario(a.Scenario, a.YAML, "audit.yaml")
	flags.Scenario = &scenario
	return flags, err
}
