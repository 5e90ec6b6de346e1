package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// signals NAME GLOB TEXT CODE ARGS... runs cachedrill three times, with --out
// NAME-SIGINT, NAME-SIGTERM and NAME-SIGKILL. Each gets its signal once a file
// holds the text, and must leave nothing. The folder is OUT, in the glob and the environment.
func signals(ts *testscript.TestScript, _ bool, args []string) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		out := args[0] + "-" + unix.SignalName(signal)
		glob := strings.ReplaceAll(args[1], "OUT", out)
		ts.Setenv("OUT", out)
		cmd := start(ts, slices.Concat(args[4:], []string{"--out", out}))
		await(ts, glob, args[2])
		ts.Check(cmd.Process.Signal(signal))
		if err := cmd.Wait(); signal != syscall.SIGKILL {
			checkExit(ts, args[3], err)
		}
		leavesNothing(ts)
	}
}

// signal SIGNAL FILE TEXT CODE ARGS... runs cachedrill, and sends it the signal once
// the file holds the text. It must leave nothing.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	cmd := start(ts, args[4:])
	await(ts, args[1], args[2])
	ts.Check(cmd.Process.Signal(unix.SignalNum(args[0])))
	if err := cmd.Wait(); args[3] != "any" {
		checkExit(ts, args[3], err)
	}
	leavesNothing(ts)
}

// kill-server SERVER FILE TEXT CODE ARGS... runs cachedrill, and kills the server of
// that name behind its back once the file holds the text.
func killServer(ts *testscript.TestScript, _ bool, args []string) {
	cmd := start(ts, args[4:])
	await(ts, args[1], args[2])
	for dir, pid := range running(ts) {
		if filepath.Base(dir) == args[0] {
			ts.Check(syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	checkExit(ts, args[3], cmd.Wait())
	leavesNothing(ts)
}

func start(ts *testscript.TestScript, args []string) *exec.Cmd {
	cmd := exec.Command("cachedrill", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	cmd.Env = os.Environ()
	for _, name := range []string{"TMPDIR", "OUT", "SERVICE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	ts.Defer(func() { _ = cmd.Process.Kill() })
	return cmd
}

func eventually(ok func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok() {
			return true
		}
	}
	return false
}

func await(ts *testscript.TestScript, glob, text string) {
	holds := func(name string) bool {
		content, _ := os.ReadFile(name) // a folder holds the empty text
		return strings.Contains(string(content), text)
	}
	if !eventually(func() bool {
		names, _ := filepath.Glob(ts.MkAbs(glob))
		return slices.ContainsFunc(names, holds)
	}) {
		ts.Fatalf("%s never held %q", glob, text)
	}
}

// running gives, by working folder, the processes that the script has led to.
// Every one works in the script's own folder or below it.
func running(ts *testscript.TestScript) map[string]int {
	all, err := process.Processes()
	ts.Check(err)
	ours := map[string]int{}
	for _, p := range all {
		if dir, _ := p.Cwd(); strings.HasPrefix(dir+"/", ts.Getenv("WORK")+"/") {
			ours[dir] = int(p.Pid)
		}
	}
	return ours
}

func leavesNothing(ts *testscript.TestScript) {
	var files []string
	if !eventually(func() bool {
		files, _ = filepath.Glob(filepath.Join(ts.Getenv("TMPDIR"), "*"))
		return len(files) == 0 && len(running(ts)) == 0
	}) {
		ts.Fatalf("left behind: %v, %v", files, running(ts))
	}
}
