package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/cachedrill/cachedrill/record"
)

// manifest is what a kubelet would read of either document.
type manifest struct {
	Data       map[string]string
	BinaryData map[string]string `yaml:"binaryData"`
	Spec       struct {
		Template struct {
			Spec struct {
				Containers []struct{ Args []string }
				Volumes    []struct {
					ConfigMap struct{ Items []struct{ Key, Path string } } `yaml:"configMap"`
				}
			}
		}
	}
}

func saveFile(t *testing.T, name, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return name
}

// invoke returns standard output, and standard error with the exit status.
func invoke(args ...string) (out, complaints string) {
	var stderr bytes.Buffer
	cmd := exec.Command("cachedrill", args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		fmt.Fprintln(&stderr, err)
	}
	return string(stdout), stderr.String()
}

// mount lays a Job's ConfigMap out under root, and returns its pods' arguments.
func mount(t *testing.T, manifests, root string) []string {
	var config, job manifest
	decoder := yaml.NewDecoder(strings.NewReader(manifests))
	if err := errors.Join(decoder.Decode(&config), decoder.Decode(&job)); err != nil {
		t.Fatal(err)
	}
	pod := job.Spec.Template.Spec
	for _, item := range pod.Volumes[0].ConfigMap.Items {
		binary, err := base64.StdEncoding.DecodeString(config.BinaryData[item.Key])
		if err != nil {
			t.Fatal(err)
		}
		saveFile(t, filepath.Join(root, "scenario", item.Path), config.Data[item.Key]+string(binary))
	}
	return pod.Containers[0].Args
}

func TestKubernetesPodsRunAndTheirLogsMerge(t *testing.T) {
	var seen atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/kettle" && r.Header.Get("Authorization") == "from the Secret" {
			seen.Add(1)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	saveFile(t, dir+"/keys/skus.txt", "kettle\n")
	scenario := saveFile(t, dir+"/shop.yaml", fmt.Sprintf(`
duration: 1m
timeout: 5s
max_lag: 5s
target: {url: "%s/{key}", headers: {Authorization: "${POD_TOKEN}"}}
traffic: {shoppers: {rate: 400, keys: {file: keys/skus.txt}}}
variants: {a: {}, b: {}}
`, server.URL))
	manifests, complaints := invoke("kubernetes", scenario, "--shards=2", "--start-in=5s",
		"--variant=b", "--scale=0.5", "--set=duration=1s")
	if complaints != "" {
		t.Fatal(complaints)
	}

	t.Setenv("POD_TOKEN", "from the Secret")
	logs := make([]string, 2)
	var pods sync.WaitGroup
	for i := range logs {
		root := t.TempDir()
		args := mount(t, manifests, root)
		kubelet := strings.NewReplacer("$(JOB_COMPLETION_INDEX)", fmt.Sprint(i),
			"/scenario/", root+"/scenario/", "/results/", root+"/results/")
		for j := range args {
			args[j] = kubelet.Replace(args[j])
		}
		pods.Go(func() {
			out, progress := invoke(args...)
			logs[i] = progress + out
		})
	}
	pods.Wait()
	first, second := saveFile(t, dir+"/0.log", logs[0]), saveFile(t, dir+"/1.log", logs[1])
	out, complaints := invoke("merge", first, second, "--out", dir+"/merged")
	rec, err := record.Read(dir + "/merged")
	if err != nil {
		t.Fatal(err, complaints, logs)
	}
	// On a busy machine a shard may start late, and leave some requests unsent.
	w := record.NewWindow(rec.Runs[0].Intervals)
	n := w.Count(record.Offered)
	allArrived := seen.Load() == n-w.Count(record.Unsent)
	if n < 150 || n > 250 || !allArrived || rec.Scenario != "shop" || rec.Runs[0].Variant != "b" {
		t.Errorf("the service saw %d of %d:\n%s", seen.Load(), n, out)
	}

	out, complaints = invoke("merge", first, saveFile(t, second, "killed\n"), "--out", dir+"/short")
	namesTheShard := strings.Contains(out, "shard 1") && strings.Contains(complaints, "1.log")
	if !namesTheShard || !strings.Contains(complaints, "exit status 3") {
		t.Errorf("with a dead shard:\n%s%s", out, complaints)
	}
}

func TestKubernetesSaysWhatWillNotWork(t *testing.T) {
	dir := t.TempDir()
	const yaml = "{duration: 10m, target: {url: 'http://shop/{key}'}, traffic: {a: {rate: 180k}}}"
	scenario := saveFile(t, dir+"/shop.yaml", yaml)
	for want, flag := range map[string]string{
		"":                         "--set=duration=5m",
		"use a longer interval":    "--set=duration=30m",
		"add them to the image":    "--set=target.reset=[./reset.sh]",
		"has passed":               "--start-at=2020-01-01T00:00:00Z",
		"--allow-expire":           "--set=faults=[{at: 1s, kind: expire, top: 1}]",
		"looks like a secret":      "--set=target.headers.Authorization=abcdef",
		"and named relative to it": "--set=traffic.a.keys.file=" + saveFile(t, dir+"/skus.txt", "a\n"),
	} {
		_, complaints := invoke("kubernetes", scenario, "--shards=2", flag)
		if !strings.Contains(complaints, want) || want == "" && complaints != "" {
			t.Errorf("%s: got %q, want %q", flag, complaints, want)
		}
	}
}
