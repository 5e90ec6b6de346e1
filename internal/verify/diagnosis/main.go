// Validate runs drills whose cause is known, under several seeds and scales,
// and checks what the diagnosis makes of each. From the repository's root:
//
//	go run ./report/diagnose/validate -out DIR
//
// A drill whose result is already in DIR is judged again without being run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/record"
)

type options struct {
	binary, out string
	seed, jobs  int
	only        *regexp.Regexp
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.StringVar(&o.binary, "binary", "bin/cachedrill", "the cachedrill to run")
	flag.StringVar(&o.out, "out", "results/runs/diagnosis", "where results are kept")
	flag.IntVar(&o.seed, "seed", 101, "the seed of the first scale; each further scale takes the next")
	flag.IntVar(&o.jobs, "jobs", 1, "drills to run at once")
	flag.TextVar(o.only, "only", o.only, "a `regexp` for the names of the drills to run")
	flag.Parse()
	if err := validate(o); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func validate(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var group errgroup.Group
	group.SetLimit(max(o.jobs, 1))
	var verdicts []*[]string // the misses of each drill
	for i, scale := range []float64{0.1, 0.12, 0.18, 0.3, 0.45} {
		for _, d := range drills() {
			name := fmt.Sprintf("%s_%s_scale%g_seed%d", strings.TrimSuffix(filepath.Base(d.scenario), ".yaml"), d.variant, scale, o.seed+i)
			if !o.only.MatchString(name) {
				continue
			}
			misses := new([]string)
			verdicts = append(verdicts, misses)
			group.Go(func() error {
				run, err := d.result(ctx, o.binary, filepath.Join(o.out, name), scale, o.seed+i)
				if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
				var found string
				found, *misses = d.judge(run.Intervals)
				fmt.Printf("%-45s %s\n%s", name, found, strings.Join(*misses, ""))
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	right := 0
	for _, misses := range verdicts {
		if len(*misses) == 0 {
			right++
		}
	}
	fmt.Printf("%d of %d right\n", right, len(verdicts))
	if right < len(verdicts) {
		return errors.New("the diagnosis missed")
	}
	return nil
}

// result runs the drill unless dir holds it. The drill's own verdict does not matter here.
func (d drill) result(ctx context.Context, binary, dir string, scale float64, seed int) (*record.Run, error) {
	var output []byte
	var runErr error
	if _, err := os.Stat(dir); err != nil {
		cmd := exec.CommandContext(ctx, binary, "run", d.scenario, "--variant", d.variant, "--out", dir,
			"--scale", fmt.Sprint(scale), "--seed", fmt.Sprint(seed), "--set", "max_lag=1s")
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		output, runErr = cmd.CombinedOutput()
	}
	rec, err := record.Read(dir)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", errors.Join(runErr, err), output)
	}
	if len(rec.Runs) != 1 || rec.Runs[0].Ending != record.Finished || rec.Runs[0].Length() < rec.Duration {
		return nil, fmt.Errorf("%s holds no finished run; remove it to run again", dir)
	}
	return &rec.Runs[0], nil
}
