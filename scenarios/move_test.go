package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

func TestAMovedScenarioFindsItsFilesAndCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"shop/app", "results/one"} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("results/one", "link"); err != nil {
		t.Fatal(err)
	}
	const text = `duration: 1s
target: {url: "http://127.0.0.1:1/{key}", command: [./serve], ca_file: /etc/ca.pem}
traffic: {a: {rate: 1, keys: {file: keys.txt}}, b: {keys: {trace: logs/access.log}}}
variants: {v: {target: {dir: app}}}`
	s := testenv.Must(testenv.Must(Parse("shop/s.yaml", "shop", []byte(text))).Resolve(Options{}))

	moved := testenv.Must(s.MovedTo("results/one", s.Variants[0]))
	if dir, _ := moved.At("target.dir"); dir != "../../shop/app" {
		t.Errorf("target.dir is written as %s", dir)
	}
	again := testenv.Must(moved.Resolve(Options{}))
	if dir := again.Variants[0].Target.Dir; dir != "shop/app" || !slices.Equal(again.Files(), s.Files()) {
		t.Errorf("it runs in %s, and reads %v in place of %v", dir, again.Files(), s.Files())
	}

	linked := testenv.Must(s.MovedTo("link", s.Variants[0]))
	if dir, _ := linked.At("target.dir"); dir != testenv.Must(filepath.Abs("shop/app")) {
		t.Errorf("behind a symbolic link, target.dir is written as %s", dir)
	}
}
