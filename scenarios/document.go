package scenarios

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/units"
)

//go:embed *.yaml
var builtIn embed.FS

const maxFileSize units.Size = 1 << 20

// Names lists the built-in scenarios.
func Names() []string {
	files, _ := fs.Glob(builtIn, "*.yaml") // the pattern is valid
	for i := range files {
		files[i] = strings.TrimSuffix(files[i], ".yaml")
	}
	return files
}

// A Document is a scenario as written, with any changes, not yet checked.
// Its methods return changed copies.
type Document struct {
	Text []byte // as written
	Dir  string // where its files and commands are

	name     string         // of the file, without its extension
	original *settings.Tree // before any Set
	tree     *settings.Tree
	sets     []string // the paths that Set changed
}

// Open reads a built-in scenario by name, or else a file.
func Open(nameOrFile string) (Document, error) {
	if text, err := builtIn.ReadFile(nameOrFile + ".yaml"); err == nil {
		return Parse(nameOrFile+".yaml", ".", text)
	}
	file, err := os.Open(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(nameOrFile, "./") {
		return Document{}, units.Unknown("scenario", nameOrFile, Names())
	}
	if err != nil {
		return Document{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if err != nil {
		return Document{}, err
	}
	return Parse(nameOrFile, filepath.Dir(nameOrFile), text)
}

// Parse reads a scenario's text. Errors call it file.
func Parse(file, dir string, text []byte) (Document, error) {
	if len(text) > int(maxFileSize) {
		return Document{}, fmt.Errorf("%s is over the limit of %v for a scenario", file, maxFileSize)
	}
	tree, err := settings.Parse(file, text)
	name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	return Document{Text: text, Dir: dir, name: name, original: tree, tree: tree}, err
}

// namedSections gives what the entries are called in the sections that are written by name.
var namedSections = map[string]string{"variants": "variant", "traffic": "stream"}

// Set applies each PATH=VALUE. One that a variant may have too, such as
// database.connections, also overrides every variant's own value.
func (d Document) Set(assignments ...string) (Document, error) {
	for _, assignment := range assignments {
		tree, err := d.tree.Set(assignment)
		if err != nil {
			return d, err
		}
		dotted, _, _ := strings.Cut(assignment, "=")
		path := strings.Split(dotted, ".")
		// A mistyped name would otherwise add a variant or a stream.
		what, byName := namedSections[path[0]]
		if byName && len(path) > 2 && d.tree.At(path[:2]...) == nil {
			return d, fmt.Errorf("--set %s: %w", dotted, units.Unknown(what, path[1], d.tree.At(path[0]).Keys()))
		}
		for _, name := range tree.At("variants").Keys() {
			// A variant's own value would hide the new one. Its expect only adds to the top level's.
			own := slices.Concat([]string{"variants", name}, path)
			if path[0] != "expect" && tree.At(own...) != nil {
				tree = tree.With(tree.At(path...), own...)
			}
		}
		d.tree, d.sets = tree, append(slices.Clip(d.sets), dotted)
	}
	return d, nil
}

// At gives the value at a dotted path as one line of YAML, if it is written.
func (d Document) At(dotted string) (string, bool) {
	if t := d.tree.At(strings.Split(dotted, ".")...); t != nil {
		return t.Line(), true
	}
	return "", false
}

// YAML is the document with its changes, secrets included.
func (d Document) YAML() string { return d.tree.YAML() }

// Variables lists the environment variables that the document refers to.
func (d Document) Variables() []string { return secret.Names(d.YAML()) }

// With returns a copy that has text at a path, as if the file had said so. Errors
// about that value give where in place of a line.
func (d Document) With(where, text string, path ...string) Document {
	value := settings.Text(where, text)
	d.tree, d.original = d.tree.With(value, path...), d.original.With(value, path...)
	return d
}
