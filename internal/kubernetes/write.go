package kubernetes

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"
	"unicode/utf8"
)

//go:embed manifests.yaml.tmpl
var manifests string

// A configMapEntry is one file. Its path cannot be its key, since a key
// allows no slash, space or accent.
type configMapEntry struct {
	Key, Path, Base64 string
}

// templateData is what the template is filled in from.
type templateData struct {
	Job
	Lines   []string // of the scenario, if it can be shown as it is
	Binary  []configMapEntry
	Seconds int64
}

// Write writes a ConfigMap and its Job as YAML, or nothing if the job is refused.
func Write(w io.Writer, job Job) error {
	if err := job.check(); err != nil {
		return err
	}
	v := templateData{Job: job, Seconds: int64(math.Ceil(job.Deadline.Seconds()))}
	v.SecretVars = slices.Compact(slices.Sorted(slices.Values(job.SecretVars)))
	v.Args = arguments(job)
	if text, whole := strings.CutSuffix(string(job.Scenario), "\n"); whole && printable(text) {
		v.Lines = strings.Split(text, "\n")
	} else {
		v.Binary = []configMapEntry{{scenarioFile, scenarioFile, base64.StdEncoding.EncodeToString(job.Scenario)}}
	}
	for i, path := range slices.Sorted(maps.Keys(job.Files)) {
		encoded := base64.StdEncoding.EncodeToString(job.Files[path])
		v.Binary = append(v.Binary, configMapEntry{fmt.Sprint("file-", i+1), path, encoded})
	}
	// Every escape of a quoted Go string means the same in YAML.
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(manifests))
	return t.Execute(w, v)
}

func arguments(job Job) []string {
	args := []string{
		"run", "/scenario/" + scenarioFile,
		"--shard", fmt.Sprintf("$(JOB_COMPLETION_INDEX)/%d", job.Shards),
		"--start-at", job.StartAt.UTC().Format(time.RFC3339Nano),
		"--out", "/results/run", "--print-record",
	}
	for _, arg := range job.Args {
		// Otherwise the kubelet would put a secret in place of $(NAME).
		args = append(args, strings.ReplaceAll(arg, "$", "$$"))
	}
	return args
}

// printable reports whether a YAML block keeps the text byte for byte.
func printable(text string) bool {
	unprintable := func(c rune) bool { return c != '\n' && !strconv.IsPrint(c) }
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable)
}
