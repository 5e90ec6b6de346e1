package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestSeedAndSetBothApplyInEitherOrder(t *testing.T) {
	for _, args := range []string{"--seed 7 --set timeout=3s", "--set timeout=3s --seed 7"} {
		var flags scenarioFlags
		cmd := new(cobra.Command)
		flags.add(cmd)
		if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		s, err := flags.resolve("hot-key")
		if err != nil {
			t.Fatal(err)
		}
		if s.Seed != 7 || s.Timeout != 3*time.Second {
			t.Errorf("%s gave seed %d and timeout %v", args, s.Seed, s.Timeout)
		}
	}
}
