package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/podlog"
	"github.com/cachedrill/cachedrill/record"
)

func mergeCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge DIR|LOG...",
		Short: "Add the shards of one run together, and judge the whole",
		Long:  "Add the shards of one run together, and judge the whole. Each shard is its result\nfolder, or a log that holds what run --print-record printed.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, shards []string) error {
			unpacked, err := os.MkdirTemp("", "cachedrill-logs-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(unpacked)
			for i, shard := range shards {
				if info, err := os.Stat(shard); err == nil && !info.IsDir() {
					shards[i] = filepath.Join(unpacked, strconv.Itoa(i), filepath.Base(shard))
					if err := unpack(shard, shards[i]); err != nil {
						return fmt.Errorf("%s: %w", shard, err)
					}
				}
			}
			dir := outDir(out, "merged")
			if err := record.Merge(dir, shards); err != nil {
				return err
			}
			return redraw(cmd, dir)
		},
	}
	addOut(cmd, &out)
	return cmd
}

func unpack(log, dir string) error {
	file, err := os.Open(log)
	if err != nil {
		return err
	}
	defer file.Close()
	return podlog.Unpack(file, dir)
}
