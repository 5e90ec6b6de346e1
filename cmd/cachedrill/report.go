package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/report/auditreport"
)

func reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report DIR",
		Short: "Judge a result again and redraw it from its raw record, or redraw an audit",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return redraw(cmd, args[0]) },
	}
}

func redraw(cmd *cobra.Command, dir string) error {
	found, err := auditreport.Read(dir)
	if err == nil {
		return presentAudit(cmd, dir, found)
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	rec, err := record.Read(dir)
	if err != nil {
		return err
	}
	return present(cmd, dir, rec)
}

// present writes a record's report, prints its table, and ends as its verdict says.
func present(cmd *cobra.Command, dir string, rec *record.Record) error {
	out := cmd.OutOrStdout()
	result := report.New(rec)
	err := result.Write(dir)
	result.Table(out, wantsColor(out))
	if err != nil {
		return runError{err}
	}
	fmt.Fprintln(out, "Report:", filepath.Join(dir, report.Page))
	return exitCode(result.Verdict.ExitCode())
}
