package scenarios

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputsDigestWhatTheFilesHold(t *testing.T) {
	dir := t.TempDir()
	keys, trace := filepath.Join(dir, "keys.txt"), filepath.Join(dir, "trace.txt")
	for path, text := range map[string]string{keys: "1\n", trace: "2\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	document, err := Parse("drill.yaml", dir, []byte(`
duration: 1s
target: {url: "http://127.0.0.1:1/{key}"}
traffic:
  listed: {rate: 10, keys: {zipf: 1, file: keys.txt}}
  replayed: {rate: 10, keys: {trace: trace.txt}}
  drawn: {rate: 10}
`))
	if err != nil {
		t.Fatal(err)
	}
	scenario, err := document.Resolve(Options{})
	if err != nil {
		t.Fatal(err)
	}

	// The digests are those of sha256sum.
	want := map[string]string{"listed": "4355a46b19d348dc", "replayed": "53c234e5e8472b6a"}
	if got, err := scenario.InputDigests(); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}

	if err := os.Remove(trace); err != nil {
		t.Fatal(err)
	}
	if _, err := scenario.InputDigests(); err == nil || !strings.Contains(err.Error(), "stream replayed") {
		t.Errorf("with the trace missing: %v", err)
	}
}
