package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/kubernetes"
	"github.com/cachedrill/cachedrill/scenarios"
)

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
				sf.sets = append(sf.sets, "target.reference=true", fmt.Sprintf("target.url=%q", service+"/products/{key}"))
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
			if err := describeJob(&job, s); err != nil {
				return err
			}
			return kubernetes.Write(cmd.OutOrStdout(), job)
		},
	}
	sf.add(cmd)
	flags := cmd.Flags()
	flags.IntVar(&job.Shards, "shards", 0, "how many pods, `N`, share the load")
	flags.StringVar(&job.Image, "image", "cachedrill", "the `IMAGE` that you built from the Dockerfile")
	flags.StringVar(&job.Name, "name", "", "the Job's `NAME` (default: from the scenario's)")
	flags.StringVar(&job.Namespace, "namespace", "", "the Job's `NAMESPACE`")
	flags.StringVar(&job.Secret, "secret", "", "the `NAME` of a Secret with a key for each ${VARIABLE} of the scenario (default: the Job's)")
	flags.StringVar(&service, "service", "", "drive the reference service that cachedrill serve offers at this `URL`")
	flags.BoolVar(&expire, "allow-expire", false, "let expire faults remove keys from your own Redis")
	durationFlag(cmd, &lead, "start-in", "start the load this long, `D`, from now, once every pod runs")
	flags.Func("start-at", "start the load at this `TIME` instead", func(text string) (err error) {
		job.StartAt, err = parseTime(text)
		return err
	})
	_ = cmd.MarkFlagRequired("shards") // it exists
	return cmd
}

func describeJob(job *kubernetes.Job, s *scenarios.Scenario) error {
	if s.Variants[0].Target == nil {
		return errors.New("shards need a service to drive: give the scenario a target, or --service with the URL of a `cachedrill serve`")
	}
	if path, found := s.Document.WrittenSecret(); found {
		return fmt.Errorf("%s looks like a secret, which a ConfigMap would show; write ${NAME} there and keep the value in a Secret", path)
	}
	job.Name = cmp.Or(job.Name, kubernetes.NameFor(s.Name))
	job.Scenario = []byte(s.Document.With("", s.Name, "name").YAML())
	if job.SecretVars = s.Document.Variables(); len(job.SecretVars) > 0 {
		job.Secret = cmp.Or(job.Secret, job.Name)
	}
	for _, name := range s.Options.Variants {
		job.Args = append(job.Args, "--variant="+name)
	}
	if s.Options.Scale != 1 {
		job.Args = append(job.Args, fmt.Sprint("--scale=", s.Options.Scale))
	}
	job.Deadline = max(time.Until(job.StartAt), 0) + time.Duration(len(s.Variants))*s.Slot() + 5*time.Minute
	job.Files = map[string][]byte{}
	for _, file := range s.Files() {
		name, err := filepath.Rel(s.Document.Dir, file)
		if err != nil || !filepath.IsLocal(name) {
			return fmt.Errorf("%s must be in the scenario's folder, and named relative to it, to go into the ConfigMap", file)
		}
		if info, err := os.Stat(file); err == nil && info.Size() > kubernetes.MaxBytes {
			return fmt.Errorf("%s is over the 1 MiB that a ConfigMap holds", file)
		}
		if job.Files[filepath.ToSlash(name)], err = os.ReadFile(file); err != nil {
			return err
		}
	}
	return nil
}
