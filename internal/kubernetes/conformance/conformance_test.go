// Package conformance checks the manifests against Kubernetes' own API types.
package conformance

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/cachedrill/cachedrill/internal/kubernetes"
)

// decode reads documents as the API server does with strict field validation.
func decode(text []byte) (objects []runtime.Object, err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

func written(t *testing.T, job kubernetes.Job) []byte {
	t.Helper()
	var text bytes.Buffer
	if err := kubernetes.Write(&text, job); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func decoded(t *testing.T, job kubernetes.Job) (*corev1.ConfigMap, *batchv1.Job) {
	t.Helper()
	objects, err := decode(written(t, job))
	if err != nil || len(objects) != 2 {
		t.Fatalf("%d objects, %v, in:\n%s", len(objects), err, written(t, job))
	}
	return objects[0].(*corev1.ConfigMap), objects[1].(*batchv1.Job)
}

func example() kubernetes.Job {
	return kubernetes.Job{
		Name: "123", Namespace: "no", Image: "example.com/cachedrill:1", Shards: 3, Scenario: []byte("duration: 1s\n"),
		Secret: "drill.secrets", SecretVars: []string{"TOKEN", "ON", "TOKEN"},
		StartAt: time.Date(2030, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)), Deadline: 90500 * time.Millisecond,
		Args: []string{"--set", "description=$(TOKEN): \"a\"\n- b"},
	}
}

func TestDecodingIsStrict(t *testing.T) {
	text := bytes.Replace(written(t, example()), []byte("parallelism"), []byte("paralelism"), 1)
	if _, err := decode(text); !runtime.IsStrictDecodingError(err) {
		t.Errorf("a misspelt field gave %v", err)
	}
}

func TestJob(t *testing.T) {
	config, job := decoded(t, example())
	spec, pod := job.Spec, job.Spec.Template.Spec
	c := pod.Containers[0]
	args := []string{
		"run", "/scenario/scenario.yaml", "--shard", "$(JOB_COMPLETION_INDEX)/3", "--start-at", "2030-01-02T03:04:05Z",
		"--out", "/results/run", "--print-record", "--set", "description=$$(TOKEN): \"a\"\n- b",
	}
	for what, holds := range map[string]bool{
		"names": job.Name == "123" && job.Namespace == "no" && config.Namespace == "no" &&
			pod.Volumes[0].ConfigMap.Name == config.Name,
		"all shards at once": *spec.CompletionMode == batchv1.IndexedCompletion && *spec.Completions == 3 &&
			*spec.Parallelism == 3,
		"no retries":        *spec.BackoffLimitPerIndex == 0 && pod.RestartPolicy == corev1.RestartPolicyNever,
		"failures isolated": spec.BackoffLimit == nil && spec.MaxFailedIndexes == nil,
		"logs are kept": spec.ActiveDeadlineSeconds == nil && spec.TTLSecondsAfterFinished == nil &&
			*pod.ActiveDeadlineSeconds == 91,
		"spread": maps.Equal(pod.TopologySpreadConstraints[0].LabelSelector.MatchLabels, spec.Template.Labels),
		"unprivileged": *pod.SecurityContext.RunAsNonRoot && *c.SecurityContext.ReadOnlyRootFilesystem &&
			!*pod.AutomountServiceAccountToken,
		"results writable": c.VolumeMounts[1].MountPath == "/results" &&
			c.VolumeMounts[1].Name == pod.Volumes[1].Name && pod.Volumes[1].EmptyDir != nil,
		"arguments": slices.Equal(c.Args, args),
		"secrets": len(c.Env) == 2 && !slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool {
			return e.Value != "" || e.ValueFrom.SecretKeyRef.Name != "drill.secrets" || e.ValueFrom.SecretKeyRef.Key != e.Name
		}),
	} {
		if !holds {
			t.Errorf("%s: wrong in\n%s", what, written(t, example()))
		}
	}
}

func TestLeastJob(t *testing.T) {
	name := kubernetes.NameFor(strings.Repeat("Long name ", 20))
	_, job := decoded(t, kubernetes.Job{
		Name: name, Image: "x", Shards: kubernetes.MaxShards, Scenario: []byte("a"), StartAt: time.Unix(1, 0),
	})
	pod := job.Spec.Template.Spec
	if job.Namespace != "" || pod.ActiveDeadlineSeconds != nil || pod.Containers[0].Env != nil {
		t.Errorf("got %v", job)
	}
	if problems := validation.IsDNS1123Label(job.Name + "-999"); problems != nil {
		t.Error(problems)
	}
}

func FuzzFilesArriveByteForByte(f *testing.F) {
	for _, text := range []string{
		"a: b\n", "a: b", "  a\n\n\n", "\n", " \n a\n", "a\n---\nkind: Pod\n",
		"a\r\n", "\ufeffa\n", "名: {{.Name}} # \"x\"\n", "a\u2028b\n", "\xff\n",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if len(text) == 0 || len(text) > kubernetes.MaxBytes/2 {
			t.Skip()
		}
		in := example()
		in.Scenario, in.Files = text, map[string][]byte{"keys/热 \"1\".txt": text, "empty": {}}
		config, job := decoded(t, in)
		mounted := map[string][]byte{}
		for _, item := range job.Spec.Template.Spec.Volumes[0].ConfigMap.Items {
			binary, isBinary := config.BinaryData[item.Key]
			plain, isPlain := config.Data[item.Key]
			if isBinary == isPlain || validation.IsConfigMapKey(item.Key) != nil {
				t.Errorf("key %q is invalid, missing or there twice", item.Key)
			}
			mounted[item.Path] = append([]byte(plain), binary...)
		}
		in.Files["scenario.yaml"] = text
		if !maps.EqualFunc(mounted, in.Files, bytes.Equal) {
			t.Errorf("mounted %q, want %q", mounted, in.Files)
		}
	})
}
