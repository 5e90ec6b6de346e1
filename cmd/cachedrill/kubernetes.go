package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/kubernetes"
	"github.com/cachedrill/cachedrill/internal/podlog"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// jobDeadlineMargin is how long a job may go on after its last run should have ended.
const jobDeadlineMargin = 5 * time.Minute

func kubernetesCommand() *cobra.Command {
	var (
		sf      scenarioFlags
		job     kubernetes.Job
		service string
		expire  bool
		lead    = 2 * time.Minute
	)
	cmd := &cobra.Command{
		Use:     "kubernetes NAME|FILE",
		Short:   "Print an Indexed Job and a ConfigMap that run a scenario's shards",
		Example: "  cachedrill kubernetes shop.yaml --shards 8 --image example.com/cachedrill:1 | kubectl create -f -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if service != "" {
				url := strings.TrimRight(service, "/") + "/products/{key}"
				sf.sets = append(sf.sets, "target.reference=true", fmt.Sprintf("target.url=%q", url))
			}
			s, err := sf.resolve(args[0])
			if err != nil {
				return err
			}
			if expire {
				job.Args = append(job.Args, "--allow-expire")
			}
			if job.StartAt.IsZero() {
				job.StartAt = time.Now().Add(lead).Truncate(time.Second)
			}
			if service != "" && len(s.Variants) > 1 {
				return errors.New("every variant would drive the same service; choose the one that it serves with --variant")
			}
			if err := describeJob(&job, s); err != nil {
				return err
			}
			if err := checkFaults(s, expire); err != nil {
				return err
			}
			if err := kubernetes.Write(cmd.OutOrStdout(), job); err != nil {
				return err
			}
			for _, warning := range podWarnings(s, job) {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
			}
			return nil
		},
	}
	sf.add(cmd)
	flags := cmd.Flags()
	flags.IntVar(&job.Shards, "shards", 0, "how many pods, `N`, share the load")
	flags.StringVar(&job.Image, "image", "cachedrill", "the `IMAGE` that you built from the Dockerfile")
	flags.StringVar(&job.Name, "name", "", "the Job's `NAME` (default: from the scenario's)")
	flags.StringVar(&job.Namespace, "namespace", "", "the Job's `NAMESPACE`")
	flags.StringVar(&job.Secret, "secret", "",
		"the `NAME` of a Secret with a key for each ${VARIABLE} of the scenario (default: the Job's)")
	flags.StringVar(&service, "service", "", "drive the reference service that cachedrill serve offers at this `URL`")
	flags.BoolVar(&expire, "allow-expire", false, "let expire faults remove keys from your own Redis")
	durationFlag(cmd, &lead, "start-in", "start the load this long, `D`, from now, once every pod runs")
	timeFlag(cmd, &job.StartAt, "start-at", "start the load at this `TIME` instead")
	_ = cmd.MarkFlagRequired("shards") // it exists
	return cmd
}

// describeJob fills in what a job takes from its scenario.
func describeJob(job *kubernetes.Job, s *scenarios.Scenario) error {
	if !system.NewProvider(system.Options{}).System(s, s.Variants[0]).Capabilities().Shardable {
		return errors.New("shards need a service to drive: give the scenario a target, " +
			"or --service with the URL of a `cachedrill serve`")
	}
	if path, found := s.Document.LiteralSecret(); found {
		return fmt.Errorf("%s looks like a secret, which a ConfigMap would show; "+
			"write ${NAME} there and keep the value in a Secret", path)
	}
	job.Name = cmp.Or(job.Name, kubernetes.NameFor(s.Name))
	job.Scenario = []byte(s.Document.With("", s.Name, "name").YAML())
	job.SecretVars = s.Document.Variables()
	if len(job.SecretVars) > 0 {
		job.Secret = cmp.Or(job.Secret, job.Name)
	}
	for _, name := range s.Options.Variants {
		job.Args = append(job.Args, "--variant="+name)
	}
	if s.Options.Scale != 1 {
		job.Args = append(job.Args, fmt.Sprint("--scale=", s.Options.Scale))
	}
	job.Deadline = max(time.Until(job.StartAt), 0) + time.Duration(len(s.Variants))*s.Slot() + jobDeadlineMargin
	return addFiles(job, s)
}

// addFiles puts the key, trace and certificate files that a scenario reads in the job's ConfigMap.
func addFiles(job *kubernetes.Job, s *scenarios.Scenario) error {
	job.Files = map[string][]byte{}
	for _, file := range s.Files() {
		name, err := filepath.Rel(s.Document.Dir, file)
		namedAbsolutely := filepath.IsAbs(file) && bytes.Contains(job.Scenario, []byte(file))
		if err != nil || !filepath.IsLocal(name) || namedAbsolutely {
			return fmt.Errorf("%s must be in the scenario's folder, and named relative to it, to go into the ConfigMap", file)
		}
		if info, err := os.Stat(file); err == nil && info.Size() > kubernetes.MaxBytes {
			return fmt.Errorf("%s is over the 1 MiB that a ConfigMap holds", file)
		}
		job.Files[filepath.ToSlash(name)], err = os.ReadFile(file)
		if err != nil {
			return err
		}
	}
	return nil
}

// podWarnings lists what will go wrong unless the user's cluster or image provides for it.
func podWarnings(s *scenarios.Scenario, job kubernetes.Job) (warnings []string) {
	if size := logSize(s, job.Shards); size > 0.8*podlog.Limit { // the margin is for the estimate's error
		const tooLong = "each shard's record may take %.0f MiB of log, and a kubelet rotates a log at %d MiB by default, " +
			"which would lose the result; use a longer interval than %v"
		warnings = append(warnings, fmt.Sprintf(tooLong, size/(1<<20), podlog.Limit>>20, s.Interval))
	}
	isExec := func(step chaos.Step) bool { return step.Exec != nil }
	hasCommands := func(v scenarios.Variant) bool { return len(v.Target.Command) > 0 || len(v.Target.Reset) > 0 }
	if slices.ContainsFunc(s.Faults, isExec) || slices.ContainsFunc(s.Variants, hasCommands) {
		warnings = append(warnings, "shard 0 runs the programs of command, reset and exec; "+
			"add them to the image and name them by absolute path")
	}
	if s.Proxies.Any() {
		warnings = append(warnings, "the proxies run in shard 0's pod; "+
			"have them listen on 0.0.0.0, and give your service a way to reach that pod")
	}
	if s.Proxies.Redis.StartsRedis() {
		warnings = append(warnings, "shard 0 starts the Redis; add redis-server to the image, "+
			"or the embedded imitation is used")
	}
	if time.Until(job.StartAt) < 0 {
		warnings = append(warnings, "the time to start at has passed, so the shards will be late and the result invalid")
	}
	return warnings
}

// logSize estimates the bytes of log that one shard prints, with every stream at its peak throughout.
func logSize(s *scenarios.Scenario, shards int) (size float64) {
	plan := s.Plan(s.Variants[0], 0, record.Shard{})
	for i := range s.Traffic {
		plan.Streams = s.Traffic[i : i+1]
		size += podlog.Size(plan.PeakRate() * s.Interval.Seconds() / float64(shards))
	}
	return size * float64(s.Duration/s.Interval) * float64(len(s.Variants))
}
