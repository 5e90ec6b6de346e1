package scenarios

import (
	"fmt"
	"path/filepath"

	"github.com/cachedrill/cachedrill/internal/settings"
)

// MovedTo gives one variant as a document of its own that can be saved in another folder, which must exist.
// Its files, and the folder in which its target's commands run, are named from there. The programs of exec
// faults are not.
func (s *Scenario) MovedTo(dir string, v Variant) (Document, error) {
	paths := settings.FileSettings(&config{s.Common, v.Setup})
	if t := v.Target; t != nil && len(t.Command)+len(t.Reset) > 0 {
		paths = append(paths, settings.FileSetting{Path: []string{"target", "dir"}, File: t.Dir})
	}
	tree := v.tree
	for _, setting := range paths {
		if filepath.IsAbs(tree.At(setting.Path...).Text()) {
			continue
		}
		name, err := nameFrom(dir, setting.File)
		if err != nil {
			return Document{}, fmt.Errorf("naming %s from %s: %w", setting.File, dir, err)
		}
		// A shorthand such as "trace: FILE" grows into "trace: {file: FILE}".
		tree = tree.With(settings.Text("", name), setting.Path...)
	}
	return Parse(s.Document.name+".yaml", dir, []byte(tree.YAML()))
}

// nameFrom gives the path that leads from dir to file. It is relative, unless a symbolic link on the way to dir
// would give ".." two meanings: the link's parent, and that of the folder that it leads to.
func nameFrom(dir, file string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	file, err = filepath.Abs(file)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(dir, file)
	if err != nil {
		return "", err
	}
	realDir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	// A path that leads nowhere gives "".
	wanted, _ := filepath.EvalSymlinks(file)
	reached, _ := filepath.EvalSymlinks(filepath.Join(realDir, relative))
	if reached != wanted {
		return file, nil
	}
	return relative, nil
}
