package auditflags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/scenarios"
)

// ScenarioName is the name of the scenario that the flags make if they are given none.
const ScenarioName = "audit"

// A stream must have a rate, although an audit chooses its own.
const emptyScenario = "{name: " + ScenarioName + ", traffic: {" + readStream + ": {rate: 1}}}"

// The names of the streams that the flags make.
const readStream, writeStream = "reads", "writes"

// An editor puts the values of flags into a document.
type editor struct{ scenarios.Document }

// put does nothing for a flag that was not given. Errors about the value name the flag.
func (e *editor) put(flag, value, dotted string) {
	if value != "" {
		e.Document = e.Override(settings.Text(flag, value), strings.Split(dotted, ".")...)
	}
}

// document returns the scenario with every flag in it.
func (f Flags) document() (scenarios.Document, error) {
	base, err := f.baseDocument()
	if err != nil {
		return base, err
	}
	e := &editor{base}
	f.putKeys(e, readStream)
	if err := errors.Join(f.putTarget(e), f.putProxies(e), f.putWrite(e)); err != nil {
		return base, err
	}
	return e.Set(f.Set...)
}

func (f Flags) baseDocument() (scenarios.Document, error) {
	if f.Scenario != nil {
		return *f.Scenario, nil
	}
	return scenarios.Parse(ScenarioName, ".", []byte(emptyScenario))
}

func (f Flags) putTarget(e *editor) (err error) {
	e.put("the URL", f.URL, "target.url")
	e.put("--ready", f.Ready, "target.ready")
	if f.Timeout != 0 {
		e.put("--timeout", f.Timeout.String(), "timeout")
	}
	if len(f.Command) > 0 {
		e.Document = e.Override(settings.List("the command", f.Command...), "target", "command")
	}
	e.Document, err = e.WithHeaders(f.Headers)
	return err
}

func (f Flags) putProxies(e *editor) error {
	e.put("--redis-listen", f.RedisListen, "proxies.redis.listen")
	_, hasUpstream := e.At("proxies.redis.upstream")
	switch {
	case !f.namesThrowawayRedis():
		e.put("--redis", f.Redis, "proxies.redis.upstream")
	case hasUpstream:
		e.Document = e.With("--redis", "", "proxies", "redis", "upstream")
	}
	database, err := databaseAddress(f.DB)
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	e.put("--db-listen", f.DBListen, "proxies.database.listen")
	e.put("--db", database, "proxies.database.upstream")
	return nil
}

// databaseAddress keeps only the host and port of a URL. The service logs in by itself, through the proxy,
// so the password never enters the scenario.
func databaseAddress(flag string) (string, error) {
	address, err := secret.Expand(flag)
	switch {
	case err != nil:
		return "", err
	case endpoint.IsURL(address):
		return endpoint.DatabaseAddress(address)
	}
	return address, nil
}

// putKeys leaves a stream's keys out if no flag gives them, so that the audit finds which IDs exist.
func (f Flags) putKeys(e *editor, stream string) {
	const zipf = "1.2"
	keys := "traffic." + stream + ".keys"
	switch {
	case f.Keys != "":
		e.put("--keys", zipf, keys+".zipf")
		e.put("--keys", f.Keys, keys+".file")
	case f.IDs != 0:
		count := strconv.FormatInt(f.IDs, 10)
		e.put("--ids", zipf, keys+".zipf")
		e.put("--ids", count, keys+".top")
		e.put("--ids", count, "data.products")
	}
}

func (f Flags) putWrite(e *editor) error {
	if f.Write == "" {
		return nil
	}
	method, url, _ := strings.Cut(strings.TrimSpace(f.Write), " ")
	if method == "" || strings.ContainsAny(method, "/:") {
		return errors.New("--write: give a method and then a path or URL, such as 'PUT /products/{key}'")
	}
	const stream = "traffic." + writeStream
	e.put("--write", method, "target.write_method")
	e.put("--write", "1", stream+".rate")
	e.put("--write", "100%", stream+".writes")
	e.put("--write", strings.TrimSpace(url), stream+".request.url")
	e.put("--write-body", f.WriteBody, stream+".request.body")
	f.putKeys(e, writeStream)
	return nil
}
