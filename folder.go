package cachedrill

import "os"

// resultFolder returns out, or else a temporary folder that cleanUp removes.
func resultFolder(out string) (dir string, cleanUp func(), err error) {
	if out != "" {
		return out, func() {}, nil
	}
	dir, err = os.MkdirTemp("", "cachedrill-")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}
