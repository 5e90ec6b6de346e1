package main

import (
	"errors"
	"fmt"
	"io"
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
		Long: `Add the shards of one run together, and judge the whole. Each shard is its result
folder, or a log that holds what run --print-record printed.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, shards []string) error {
			unpacked, err := os.MkdirTemp("", "cachedrill-logs-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(unpacked)
			shards, err = unpackLogs(cmd.ErrOrStderr(), shards, unpacked)
			if err != nil {
				return err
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

// unpackLogs gives a folder for each shard. A shard that died printed no whole
// record, and is left out for the merged result to name as missing.
func unpackLogs(warnings io.Writer, shards []string, under string) (dirs []string, err error) {
	for i, shard := range shards {
		if info, err := os.Stat(shard); err != nil || info.IsDir() {
			dirs = append(dirs, shard)
			continue
		}
		dir := filepath.Join(under, strconv.Itoa(i), filepath.Base(shard))
		switch err := unpack(shard, dir); {
		case errors.Is(err, podlog.ErrUnfinished):
			fmt.Fprintf(warnings, "warning: %s: %v\n", shard, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", shard, err)
		default:
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, errors.New("no shard has a record to merge")
	}
	return dirs, nil
}

func unpack(log, dir string) error {
	file, err := os.Open(log)
	if err != nil {
		return err
	}
	defer file.Close()
	return podlog.Unpack(file, dir)
}
