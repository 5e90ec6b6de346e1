package chaos

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func TestExec(t *testing.T) {
	for _, c := range []struct{ step, files, problem string }{
		{`run: [touch, "a b; $HOME"], undo: [touch, undone]`, "a b; $HOME,undone", ""},
		{
			`run: [sh, -c, "echo first; echo bad password $0 >&2; exit 3", hunter2], undo: [touch, undone]`,
			"undone", "could not be applied: sh: exit status 3: bad password REDACTED",
		},
		{
			`run: [sleep, "60"], undo: [touch, undone], timeout: 1s`,
			"undone", "could not be applied: sleep: still running after 1s",
		},
		{`run: [touch, ran], undo: ["false"]`, "ran", "could not be lifted: false: exit status 1"},
		{`run: ["true"], undo: [sh, -c, "test -e once || { touch once; kill -TERM $$; }; touch undone"]`, "once,undone", ""},
		{`run: [touch, ran], undo: [./missing.sh]`, "", "could not be applied"},
	} {
		dir := t.TempDir()
		var f record.Fault
		Timeline{
			Steps:   settings.Must[[]Step]("[{at: 0s, for: 1ms, kind: exec, " + c.step + "}]"),
			Targets: &Targets{Dir: dir},
			Output:  secret.NewOutputFilter(nil, []string{"hunter2"}),
			Ended:   func(ended record.Fault) { f = ended },
		}.Play(t.Context(), time.Now())
		var files []string
		for _, entry := range must(os.ReadDir(dir)) {
			files = append(files, entry.Name())
		}
		rightError := strings.HasPrefix(f.Error, c.problem) && (f.Error == "") == (c.problem == "")
		if f.UndoFailed != strings.HasPrefix(c.problem, "could not be lifted") {
			t.Errorf("%s: UndoFailed is %t", c.step, f.UndoFailed)
		}
		if strings.Join(files, ",") != c.files || !rightError {
			t.Errorf("%s: left %q with error %q", c.step, files, f.Error)
		}
	}
}

func TestExecIsUndoneWhenInterrupted(t *testing.T) {
	dir := t.TempDir()
	script := "#!/bin/sh\ntouch started\nsleep 60\n"
	if err := os.WriteFile(filepath.Join(dir, "break it.sh"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for ctx.Err() == nil && !exists("started") {
			time.Sleep(time.Millisecond)
		}
		interrupt()
	}()
	f := play(ctx, &Targets{Dir: dir}, "[{at: 0s, for: 1h, kind: exec, run: [./break it.sh], undo: [touch, undone]}]")[0]
	if f.Error != "" || !exists("undone") {
		t.Errorf("undone: %t, %+v", exists("undone"), f)
	}
}
