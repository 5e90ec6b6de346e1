package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

// The fixture is a result as a release wrote it. Never rewrite it.
func TestAStoredFormat2ResultKeepsItsFiguresAndVerdicts(t *testing.T) {
	const stored = "../record/testdata/format2"
	rec, err := record.Read(stored)
	must(t, err)
	redrawn := t.TempDir()
	must(t, New(rec).Write(redrawn))

	want, got := figuresIn(t, stored), figuresIn(t, redrawn)
	if rec.Format != 2 || want[".verdict"] != "pass" {
		t.Fatalf("the fixture has format %d and the verdict %v", rec.Format, want[".verdict"])
	}
	for path, value := range want {
		if got[path] != value {
			t.Errorf("%s is %v, and was %v", path, got[path], value)
		}
	}
}

// figuresIn gives the numbers and verdicts of a folder's result.json, by their paths.
func figuresIn(t *testing.T, dir string) map[string]any {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "result.json"))
	must(t, err)
	var result any
	must(t, json.Unmarshal(text, &result))

	figures := map[string]any{}
	var collect func(path string, value any)
	collect = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				collect(path+"."+name, field)
			}
		case []any:
			for i, item := range value {
				collect(fmt.Sprint(path, ".", i), item)
			}
		case float64:
			figures[path] = float32(value) // the last digits differ between processors
		case string:
			if filepath.Ext(path) == ".verdict" {
				figures[path] = value
			}
		}
	}
	collect("", result)
	return figures
}
