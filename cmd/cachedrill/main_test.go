package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cachedrill": main}) }

func TestScripts(t *testing.T) {
	// Under nohup or in the background these are ignored, and the programs that the
	// scripts start would inherit that. A signal that is caught is not inherited.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Setup: setAddresses,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "result": result, "signals": signals, "signal": sendSignal, "kill-server": killServer,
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

// checkExit takes a code, or several as 0|130.
func checkExit(ts *testscript.TestScript, want string, err error) {
	got := "0"
	if err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if !slices.Contains(strings.Split(want, "|"), got) {
		ts.Fatalf("ended with %s, want %s", got, want)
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
	differs := len(args) == 3 && got != args[2]
	outOfRange := len(args) == 4 && (number(got) < number(args[2]) || number(got) > number(args[3]))
	if differs || outOfRange {
		ts.Fatalf("%s is %s, want %v", args[1], got, args[2:])
	}
}

// setAddresses gives each script a SERVICE that answers 200, and NOBODY, where
// nothing can listen because it is the near end of a connection.
func setAddresses(env *testscript.Env) error {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	env.Defer(server.Close)
	held, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		return err
	}
	env.Defer(func() { held.Close() })
	env.Setenv("SERVICE", held.RemoteAddr().String())
	env.Setenv("NOBODY", held.LocalAddr().String())
	return nil
}
