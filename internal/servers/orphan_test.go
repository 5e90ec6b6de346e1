package servers

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// roleVariable makes the test binary play a harness in place of running tests.
const roleVariable = "CACHEDRILL_TEST_ROLE"

func childInRole(name string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+name), os.Stderr
	return cmd
}

func actAs(name string) {
	ctx := context.Background()
	if name == "chooser" {
		fmt.Println(must(firstPresent(ctx, spec.Redis{})))
		return
	}
	if method, ok := strings.CutPrefix(name, throttlerRole); ok {
		actAsThrottler(method)
		return
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	r := must(StartRedis(ctx, name, spec.Redis{Topology: spec.Sentinel}, ""))
	d := must(StartDB(ctx, name, spec.Database{}))
	if err := r.servers[1].Freeze(ctx, true); err != nil {
		panic(err)
	}
	addrs := []string{d.config.Addr}
	for _, n := range r.nodes {
		addrs = append(addrs, n.Proxy.Upstream())
	}
	fmt.Println(strings.Join(addrs, " "))
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive([]io.Closer{r, d}) // or the collector would close the watchdogs' pipes
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestServersOutliveCtrlCButNotTheHarness(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		need(t, mode, local.FindRedis(), spec.Redis{}.DockerImage())
		need(t, mode, local.FindDatabase(), spec.Database{}.DockerImage())
		dir, harness := t.TempDir(), childInRole(mode)
		harness.Env = append(harness.Env, "TMPDIR="+dir)
		harness.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		defer must(harness.StdinPipe()).Close()
		output := bufio.NewReader(must(harness.StdoutPipe()))
		check(t, harness.Start())
		addrs := strings.Fields(must(output.ReadString('\n')))

		var containers []string
		if mode == spec.Docker {
			running := must(exec.Command("docker", "ps", "--format", "{{.ID}} {{.Ports}}").Output())
			for line := range strings.Lines(string(running)) {
				if strings.Contains(line, addrs[0]) || strings.Contains(line, addrs[1]) {
					containers = append(containers, strings.Fields(line)[0])
					if strings.Count(line, "->") != strings.Count(line, "127.0.0.1:") {
						t.Errorf("a port is published beyond loopback: %s", line)
					}
				}
			}
			if len(containers) != 2 {
				t.Errorf("found containers %v, want two", containers)
			}
		}

		check(t, syscall.Kill(-harness.Process.Pid, syscall.SIGINT))
		check(t, pingRedis(t.Context(), addrs[1]))
		check(t, syscall.Kill(-harness.Process.Pid, syscall.SIGKILL))
		wantError(t, harness.Wait(), "killed")
		for _, addr := range addrs {
			eventually(t, addr+" is closed", func() bool { return !listening(addr) })
		}
		eventually(t, "the folders are gone", func() bool { return len(must(os.ReadDir(dir))) == 0 })
		for _, id := range containers {
			eventually(t, "the container is gone", func() bool {
				return exec.Command("docker", "container", "inspect", id).Run() != nil
			})
		}
	}, spec.Local, spec.Docker)
}

func TestSpawn(t *testing.T) {
	dir := t.TempDir()
	const script = `trap 'echo bye; exit 0' TERM; sleep 60 & echo "$GREETING $PWD"; wait`
	p := must(local.Spawn([]string{"sh", "-c", script}, []string{"GREETING=hi"}, dir))
	eventually(t, "it greets", func() bool { return p.Output() == "hi "+dir })
	p.Stop()
	if p.Err() != nil || !strings.HasSuffix(p.Output(), "bye") {
		t.Errorf("ended with %v after %q", p.Err(), p.Output())
	}
	_, err := local.Spawn([]string{"./missing"}, nil, dir)
	wantError(t, err, "starting ./missing")
}
