// Command bench measures cachedrill's HTTP generator beside wrk, hey, h2load and
// vegeta, with the generator on one core and the server on another.
//
//	go run ./bench bin/cachedrill
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"text/tabwriter"
)

func main() {
	var b bench
	flag.StringVar(&b.clientCore, "client-core", "0", "the core of the load generators")
	flag.StringVar(&b.serverCore, "server-core", "1", "the core of the server")
	serve := flag.String("serve", "", "only be the pipelining server, on this address")
	flag.Parse()
	var err error
	switch {
	case *serve != "":
		err = servePipelined(*serve)
	case flag.NArg() != 1:
		err = errors.New("give the path of the cachedrill binary")
	default:
		b.cachedrill = flag.Arg(0)
		err = b.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run of all the measurements.
type bench struct {
	cachedrill, vegeta     string
	clientCore, serverCore string
	dir                    string
	rows                   []row
}

// A row is one figure. With no target, it is there for comparison.
type row struct {
	what, measured, target string
	met                    bool
}

func (b *bench) run() (err error) {
	if err := b.findTools(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "cachedrill-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = b.measure(ctx)
	return errors.Join(err, b.print())
}

func (b *bench) findTools() (err error) {
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		return errors.New("pinning to cores needs Linux and two cores")
	}
	for _, tool := range []string{b.cachedrill, "taskset", "openssl", "nginx", "wrk", "hey", "h2load"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; on Debian, apt-get install openssl nginx wrk hey nghttp2-client, and put /usr/sbin on PATH", err)
		}
	}
	for _, path := range []string{filepath.Join(filepath.Dir(b.cachedrill), "vegeta"), "vegeta"} {
		if b.vegeta, err = exec.LookPath(path); err == nil {
			return nil
		}
	}
	return errors.New("vegeta is neither beside cachedrill nor on PATH; run GOBIN=$PWD/bin go install github.com/tsenart/vegeta/v12@v12.13.0")
}

func (b *bench) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tMeasured\tTarget\t")
	missed := 0
	for _, r := range b.rows {
		verdict := ""
		switch {
		case r.met:
			verdict = "met"
		case r.target != "":
			verdict = "MISSED"
			missed++
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.what, r.measured, r.target, verdict)
	}
	if err := table.Flush(); err != nil || missed == 0 {
		return err
	}
	return fmt.Errorf("targets missed: %d", missed)
}
