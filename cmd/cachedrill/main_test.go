package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cachedrill": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "result": result, "await": await, "signal": signalOnce,
		},
		// [servers] is always true in CI, so that a missing server fails there.
		Condition: func(name string) (bool, error) {
			if name != "servers" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			_, noRedis := exec.LookPath("redis-server")
			_, noDB := exec.LookPath("mariadb-install-db")
			return noRedis == nil && noDB == nil || os.Getenv("CI") != "", nil
		},
	})
}

// exits CODE ARGS... runs cachedrill and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkExit(ts, args[0], ts.Exec("cachedrill", args[1:]...))
}

func checkExit(ts *testscript.TestScript, want string, err error) {
	if got := fmt.Sprint(err); got != "exit status "+want && (err != nil || want != "0") {
		ts.Fatalf("ended with %s, want exit status %s", got, want)
	}
}

// result DIR PATH VALUE or result DIR PATH LOW HIGH checks a value in DIR/result.json.
func result(ts *testscript.TestScript, _ bool, args []string) {
	value := json.RawMessage(ts.ReadFile(args[0] + "/result.json"))
	for step := range strings.SplitSeq(args[1], ".") {
		if i, err := strconv.Atoi(step); err == nil {
			var list []json.RawMessage
			ts.Check(json.Unmarshal(value, &list))
			value = list[i]
			continue
		}
		var object map[string]json.RawMessage
		ts.Check(json.Unmarshal(value, &object))
		value = object[step]
	}
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		ts.Check(err)
		return n
	}
	got := strings.Trim(string(value), `"`)
	if len(args) == 3 && got != args[2] || len(args) == 4 && (number(got) < number(args[2]) || number(got) > number(args[3])) {
		ts.Fatalf("%s is %s, want %v", args[1], got, args[2:])
	}
}

// await FILE TEXT waits until a file holds some text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && strings.Contains(string(text), args[1]) {
			return
		}
	}
	ts.Fatalf("%s never held %q", args[0], args[1])
}

// signal NAME FILE TEXT CODE ARGS... runs cachedrill, signals it once the file
// holds the text, and checks its exit code. After KILL there is none.
func signalOnce(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("cachedrill", args[4:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	cmd.Env = append(os.Environ(), "TMPDIR="+ts.Getenv("TMPDIR"))
	ts.Check(cmd.Start())
	ts.Defer(func() { _ = cmd.Process.Kill() })
	await(ts, false, args[1:3])
	ts.Check(cmd.Process.Signal(map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}[args[0]]))
	if err := cmd.Wait(); args[0] != "KILL" {
		checkExit(ts, args[3], err)
	}
	// Every server that a run starts has its folder there, which goes when it has ended.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left, err := os.ReadDir(ts.Getenv("TMPDIR"))
		if ts.Check(err); len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("left behind: %v", left)
		}
	}
}
