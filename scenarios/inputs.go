package scenarios

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// InputDigests gives a digest of each key file and trace, by the name of the stream
// that reads it. A file's name does not say what it holds, so two results can
// be compared only if these agree. It reads each file once, to its end.
func (s *Scenario) InputDigests() (map[string]string, error) {
	inputs := map[string]string{}
	digests := map[string]string{} // by path, since streams may share a large trace
	for _, stream := range s.Traffic {
		path := stream.Keys.File
		if stream.Keys.Trace != nil {
			path = stream.Keys.Trace.File
		}
		if path == "" {
			continue
		}
		if digests[path] == "" {
			digest, err := digestFile(path)
			if err != nil {
				return nil, fmt.Errorf("reading the keys of stream %s: %w", stream.Name, err)
			}
			digests[path] = digest
		}
		inputs[stream.Name] = digests[path]
	}
	return inputs, nil
}

// digestFile gives the first 16 digits of what sha256sum prints for a file.
func digestFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	// Reading a pipe would use it up, and a device may never end.
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), nil
}
