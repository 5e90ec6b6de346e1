// Package kubernetes writes the manifests that run a scenario's shards as an
// Indexed Job. Kubernetes does the scheduling; the shards never talk to
// each other. [Write] checks a [Job] and fills in manifests.yaml.tmpl from it.
package kubernetes

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// MaxBytes is what a ConfigMap holds: the scenario and its files together.
	MaxBytes = 1 << 20
	// MaxShards is far beyond any real need, and stops a typo from filling a cluster.
	MaxShards = 1000

	scenarioFile = "scenario.yaml"
	// maxNameLength leaves room in a pod's 63-character host name for its index.
	maxNameLength       = 59
	maxLabelLength      = 63
	maxSecretNameLength = 253
)

// A Job is a scenario to be run by several pods at once.
type Job struct {
	Name      string // of the Job and its ConfigMap; see NameFor
	Namespace string // "" leaves it to kubectl
	Image     string
	Shards    int
	Scenario  []byte
	// Files are the scenario's key and trace files, by slash-separated path from its folder.
	Files map[string][]byte
	// Secret names an existing Secret, which has a key for each of SecretVars.
	Secret     string
	SecretVars []string
	StartAt    time.Time
	// Deadline bounds each pod's life, the wait for StartAt included. 0 is none.
	Deadline time.Duration
	Args     []string // further flags of the run command
}

var (
	dnsLabel     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	notInName    = regexp.MustCompile(`[^a-z0-9]+`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	imageName    = regexp.MustCompile(`^[A-Za-z0-9\[][!-~]*$`)
)

// NameFor makes a valid Job name from a scenario's.
func NameFor(scenario string) string {
	name := notInName.ReplaceAllString(strings.ToLower("cachedrill-"+scenario), "-")
	return strings.TrimRight(name[:min(len(name), maxNameLength)], "-")
}

func (j Job) check() error {
	const rule = "lower-case letters, digits and inner hyphens"
	switch {
	case !dnsLabel.MatchString(j.Name) || len(j.Name) > maxNameLength:
		return fmt.Errorf("the Job's name %q must be at most %d %s", j.Name, maxNameLength, rule)
	case j.Namespace != "" && (!dnsLabel.MatchString(j.Namespace) || len(j.Namespace) > maxLabelLength):
		return fmt.Errorf("namespace %q must be at most %d %s", j.Namespace, maxLabelLength, rule)
	case !imageName.MatchString(j.Image):
		return fmt.Errorf("%q is not an image name; build the Dockerfile, push it, and name it", j.Image)
	case j.Shards < 1 || j.Shards > MaxShards:
		return fmt.Errorf("shards must be from 1 to %d, not %d", MaxShards, j.Shards)
	case len(j.Scenario) == 0:
		return errors.New("the scenario is empty")
	case j.StartAt.IsZero():
		return errors.New("the shards need a time to start at")
	case j.Deadline < 0:
		return fmt.Errorf("the deadline, %v, is negative", j.Deadline)
	}
	return errors.Join(j.checkSecret(), j.checkFiles())
}

func (j Job) checkSecret() error {
	for _, name := range j.SecretVars {
		if !variableName.MatchString(name) {
			return fmt.Errorf("%q is not the name of an environment variable", name)
		}
	}
	badLabel := func(part string) bool { return !dnsLabel.MatchString(part) }
	badName := len(j.Secret) > maxSecretNameLength || slices.ContainsFunc(strings.Split(j.Secret, "."), badLabel)
	switch {
	case j.Secret == "" && len(j.SecretVars) > 0:
		return fmt.Errorf("the scenario uses %s; name the Secret that holds a key for each", strings.Join(j.SecretVars, ", "))
	case j.Secret != "" && badName:
		// Not quoted: it may be a secret's value, given by mistake.
		return errors.New("the Secret's name must be at most 253 lower-case letters, digits, and inner hyphens and dots")
	}
	return nil
}

func (j Job) checkFiles() error {
	total, largest, largestSize := len(j.Scenario), "the scenario", len(j.Scenario)
	for _, path := range slices.Sorted(maps.Keys(j.Files)) {
		// The kubelet keeps names that start with two dots for itself.
		if !fs.ValidPath(path) || path == "." || strings.HasPrefix(path, "..") {
			return fmt.Errorf("file %q is outside the scenario's folder; move it there and use a relative path", path)
		}
		if path == scenarioFile {
			return fmt.Errorf("file %q has the name that the scenario takes in a pod; rename it", path)
		}
		n := len(j.Files[path])
		total += n
		if n > largestSize {
			largest, largestSize = path, n
		}
	}
	if total > MaxBytes {
		return fmt.Errorf("the scenario and its files come to %d bytes (%s has %d), and a ConfigMap holds %d; "+
			"compress a trace with zstd, or use a smaller file", total, largest, largestSize, MaxBytes)
	}
	return nil
}
