package proctree

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

const (
	workerCPU    = 100 * time.Millisecond
	sharedMemory = 128 << 20
)

// TestWorker is a process of a service. It says when it has done its part, and
// ends with its input.
func TestWorker(t *testing.T) {
	switch os.Getenv("WORKER") {
	case "":
		t.Skip("other tests run this as a process")
	case "burn":
		for used := time.Duration(0); used < workerCPU; {
			var usage syscall.Rusage
			testenv.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			used = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
	case "share":
		file, err := os.Open("shared")
		testenv.NoError(t, err)
		_, err = syscall.Mmap(int(file.Fd()), 0, sharedMemory, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_POPULATE)
		testenv.NoError(t, err)
	case "listen":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.NoError(t, err)
		defer listener.Close()
	case "discard":
		signal.Ignore(syscall.SIGCHLD)
	}
	fmt.Println("done")
	_, _ = os.Stdin.Read(make([]byte, 1))
}

// measure runs a script in which `worker JOB` is a TestWorker, and reads its tree
// once the workers have said "done" so many times.
func measure(t *testing.T, script string, done int) (*Tree, Usage) {
	self, err := os.Executable()
	testenv.NoError(t, err)
	const functions = `exec 3<&0; worker() { WORKER=$1 "$0" -test.run='^TestWorker$'; }; `
	cmd := exec.Command("/bin/sh", "-c", functions+script, self)
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
	testenv.NoError(t, os.WriteFile(cmd.Dir+"/shared", nil, 0o600))
	testenv.NoError(t, os.Truncate(cmd.Dir+"/shared", sharedMemory))
	_, err = cmd.StdinPipe()
	testenv.NoError(t, err)
	output, err := cmd.StdoutPipe()
	testenv.NoError(t, err)
	testenv.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(output); done > 0; {
		if !lines.Scan() {
			t.Fatal("the script ended early")
		}
		if lines.Text() == "done" {
			done--
		}
	}
	tree := &Tree{}
	usage, err := tree.Read(cmd.Process.Pid)
	testenv.NoError(t, err)
	return tree, usage
}

func TestCPUCoversChildrenLiveEndedAndOrphaned(t *testing.T) {
	tree, usage := measure(t, "worker burn </dev/null; (worker burn <&3 &); worker burn; true", 3)
	// Each of the three loses up to a tick of user time, and one of system time.
	if least := 3 * (workerCPU - 2*tick); usage.CPU < least {
		t.Errorf("got %v, want at least %v", usage.CPU, least)
	}
	if tree.Listens(t.Context()) || tree.DiscardsChildren() {
		t.Error("the workers neither listen nor discard their children")
	}
}

func TestSharedPagesAreCountedOnce(t *testing.T) {
	tree, usage := measure(t, "worker share <&3 & worker share <&3 & worker share; true", 3)
	var resident int64
	for _, p := range tree.members {
		resident += p.resident
	}
	// The resident sizes are a little out of date, so the bounds are not exact.
	if !usage.MemoryKnown || usage.Memory < sharedMemory || usage.Memory > resident-3*sharedMemory/2 {
		t.Errorf("got %+v for %d bytes shared by three, whose resident sizes add up to %d", usage, sharedMemory, resident)
	}
}

func TestWhatTheMembersDo(t *testing.T) {
	tree, _ := measure(t, "worker discard <&3 & worker listen; true", 2)
	if !tree.Listens(t.Context()) || !tree.DiscardsChildren() || !slices.Contains(tree.Names(), "sh") {
		t.Errorf("listens: %t, discards: %t, names: %v", tree.Listens(t.Context()), tree.DiscardsChildren(), tree.Names())
	}
}
