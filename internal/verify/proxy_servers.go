package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/record"
)

// The proxies that are compared. Each runs in a process of its own.
const (
	twemproxy      = "twemproxy"
	plainToxiproxy = "toxiproxy"
	observingProxy = "cachedrill"
)

// serveProxyCommand, with a name, two addresses and a file for the counts, makes this program that proxy.
const serveProxyCommand = "serve-proxy"

// twemproxyConfig takes the address to listen on, and that of Redis.
const twemproxyConfig = `bench:
  listen: %s
  redis: true
  servers:
    - %s:1
`

type proxyProcess struct {
	*server
	address, countsFile string
}

func (h *harness) startProxy(name, upstream string) (*proxyProcess, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	p := &proxyProcess{address: address, countsFile: filepath.Join(h.dir, "counts.json")}
	program, err := os.Executable()
	args := []string{serveProxyCommand, name, address, upstream, p.countsFile}
	if name == twemproxy {
		program = "nutcracker"
		args, err = h.configureTwemproxy(address, upstream)
	}
	if err != nil {
		return nil, err
	}
	p.server, err = h.startServer("redis", address, program, args...)
	return p, err
}

func (h *harness) configureTwemproxy(address, upstream string) (args []string, err error) {
	statsAddress, err := freeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := strings.Cut(statsAddress, ":")
	file := filepath.Join(h.dir, "nutcracker.yml")
	args = []string{"-c", file, "-a", host, "-s", port, "-o", filepath.Join(h.dir, "nutcracker.log")}
	return args, os.WriteFile(file, fmt.Appendf(nil, twemproxyConfig, address, upstream), 0o600)
}

// serveProxy serves until ctx ends. Ours is put together as it is for a user's service.
func serveProxy(ctx context.Context, name, address, upstream, countsFile string) error {
	if name == plainToxiproxy {
		api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
		if err := toxiproxy.NewProxy(api, name, address, upstream).Start(); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}
	keys := keystats.New()
	proxies := chaos.NewRedisProxies(chaos.RedisProxyConfig{Listen: address, Keys: keys, RewriteAddresses: true})
	defer proxies.Close()
	if err := proxies.Connect(ctx, upstream); err != nil {
		return err
	}
	<-ctx.Done()
	counts, err := json.Marshal(keys.Counts())
	return errors.Join(err, os.WriteFile(countsFile, counts, 0o600))
}

// counts ends our proxy, and returns what it counted.
func (p *proxyProcess) counts() (counts map[record.Metric]int64, err error) {
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		return nil, err
	}
	if err := p.cmd.Wait(); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(p.countsFile)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &counts)
	return counts, err
}

// peakMemory is the most that the process has had resident so far, in bytes. It needs Linux.
func (p *proxyProcess) peakMemory() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024, err
}
