package kubernetes

import (
	"strings"
	"testing"
	"time"
)

// What the manifests mean is tested in the conformance module, with Kubernetes' own types.

func valid() Job {
	return Job{
		Name: "drill", Image: "example.com/cachedrill:1", Shards: 3,
		Scenario: []byte("duration: 1s\n"), StartAt: time.Unix(1e9, 0),
	}
}

func TestWriteNamesTheShardAndStart(t *testing.T) {
	var out strings.Builder
	if err := Write(&out, valid()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"$(JOB_COMPLETION_INDEX)/3"`, `"2001-09-09T01:46:40Z"`, "\n    duration: 1s\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in:\n%s", want, &out)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*Job){
		`name "My Drill"`:      func(j *Job) { j.Name = "My Drill" },
		"at most 59":           func(j *Job) { j.Name = strings.Repeat("a", 60) },
		`namespace "a.b"`:      func(j *Job) { j.Namespace = "a.b" },
		"not an image name":    func(j *Job) { j.Image = "" },
		"not 0":                func(j *Job) { j.Shards = 0 },
		"not 1001":             func(j *Job) { j.Shards = 1001 },
		"scenario is empty":    func(j *Job) { j.Scenario = nil },
		"a time to start at":   func(j *Job) { j.StartAt = time.Time{} },
		"is negative":          func(j *Job) { j.Deadline = -1 },
		"uses TOKEN; name the": func(j *Job) { j.SecretVars = []string{"TOKEN"} },
		"environment variable": func(j *Job) { j.Secret, j.SecretVars = "s", []string{"a b"} },
		"the Secret's name":    func(j *Job) { j.Secret = "TOKEN=x" },
		`"../k" is outside`:    func(j *Job) { j.Files = map[string][]byte{"../k": nil} },
		`"/k" is outside`:      func(j *Job) { j.Files = map[string][]byte{"/k": nil} },
		"rename it":            func(j *Job) { j.Files = map[string][]byte{"scenario.yaml": nil} },
		"big.log has 1048576":  func(j *Job) { j.Files = map[string][]byte{"a": {1}, "big.log": make([]byte, MaxBytes)} },
	} {
		job := valid()
		change(&job)
		var out strings.Builder
		if err := Write(&out, job); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %q", err, out.Len(), want)
		}
	}
}

func TestNameFor(t *testing.T) {
	for scenario, want := range map[string]string{
		"Hot key_2":                    "cachedrill-hot-key-2",
		"大促":                           "cachedrill",
		strings.Repeat("a", 47) + " b": "cachedrill-" + strings.Repeat("a", 47),
	} {
		if got := NameFor(scenario); got != want {
			t.Errorf("%q: got %q", scenario, got)
		}
	}
}
