package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/record"
)

const (
	benchKeys = 100_000 // all of them cached
	// allowedGrowth is how much memory, in bytes, any traffic may add to the proxy.
	allowedGrowth = 100e6
)

// proxyChecks measure the Redis proxy while it reads the traffic. docs/wire-redis.md has the method.
func proxyChecks() []check {
	return []check{
		withRedis("pipelined", pipelinedLookups),
		withRedis("one-at-a-time", singleLookups),
		withRedis("distinct-keys", memoryWithDistinctKeys),
		withRedis("big-value", memoryWithBigValue),
	}
}

// withRedis is a check that has an empty Redis for as long as it runs.
func withRedis(name string, measure func(h *harness, redis string) ([]row, error)) check {
	return check{name, func(h *harness) ([]row, error) {
		address, err := freeAddress()
		if err != nil {
			return nil, err
		}
		host, port, _ := net.SplitHostPort(address)
		redis, err := h.startServer("redis", address, "redis-server",
			"--bind", host, "--port", port, "--save", "", "--dir", h.dir, "--maxmemory", "1gb")
		if err != nil {
			return nil, err
		}
		defer redis.stop()
		return measure(h, address)
	}}
}

// redisBenchmark returns the commands a second.
func (h *harness) redisBenchmark(address string, commands int, arguments string) (float64, error) {
	host, port, _ := net.SplitHostPort(address)
	flags := strings.Fields(fmt.Sprintf("-h %s -p %s --csv -n %d %s", host, port, commands, arguments))
	out, err := output(h.command(anyCore, "redis-benchmark", flags...))
	if err != nil {
		return 0, err
	}
	table, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
	if err != nil || len(table) != 2 || len(table[1]) < 2 {
		return 0, errors.Join(fmt.Errorf("redis-benchmark printed %q", out), err)
	}
	return strconv.ParseFloat(table[1][1], 64)
}

func pipelinedLookups(h *harness, redis string) ([]row, error) {
	rates, rows, err := h.compareProxies(redis, 1_000_000, "-c 4 -P 250")
	if err != nil {
		return nil, err
	}
	twemproxy, toxiproxy, ours := rates[1], rates[2], rates[3]
	return append(rows, atLeastTimes(2, "twemproxy", ours/twemproxy), atLeastTimes(1, "toxiproxy", ours/toxiproxy)), nil
}

func singleLookups(h *harness, redis string) ([]row, error) {
	_, rows, err := h.compareProxies(redis, 30_000, "-c 1 -P 1")
	return rows, err
}

// compareProxies returns the median rates of Redis itself, twemproxy, toxiproxy and ours, which take turns.
func (h *harness) compareProxies(redis string, lookups int, shape string) (rates []float64, rows []row, err error) {
	keys := fmt.Sprintf(" -r %d -d 512", benchKeys)
	if _, err := h.redisBenchmark(redis, 10*benchKeys, "-t set -c 4 -P 250"+keys); err != nil {
		return nil, nil, err
	}
	names, addresses := []string{"Redis itself", twemproxy, plainToxiproxy, observingProxy}, []string{redis}
	var last *proxyProcess
	for _, name := range names[1:] {
		last, err = h.startProxy(name, redis)
		if err != nil {
			return nil, nil, err
		}
		defer last.stop()
		addresses = append(addresses, last.address)
	}

	const rounds = 5
	measured := make([][]float64, len(names))
	for range rounds {
		for i, address := range addresses {
			rate, err := h.redisBenchmark(address, lookups, "-t get "+shape+keys)
			if err != nil {
				return nil, nil, err
			}
			measured[i] = append(measured[i], rate)
		}
	}
	for i, name := range names {
		rates = append(rates, median(measured[i]))
		rows = append(rows, unjudged(name, perSecond(rates[i])))
	}
	counted, err := h.checkCounted(last, redis, len(names))
	return rates, append(rows, counted), err
}

// checkCounted shows that our proxy did read what it carried: its share of the lookups that Redis served.
func (h *harness) checkCounted(ours *proxyProcess, redis string, routes int) (row, error) {
	counts, err := ours.counts()
	if err != nil {
		return row{}, err
	}
	text, err := resp.Do(h.ctx, redis, "INFO", "stats")
	info := resp.ParseInfo(text)
	served := info.Number("keyspace_hits") + info.Number("keyspace_misses")
	counted := counts[record.RedisHits] + counts[record.RedisMisses]
	return withinPoints("lookups counted, of those carried", float64(counted)*float64(routes)/served, 1, 0.1), err
}

// memoryWithDistinctKeys draws from the largest range that redis-benchmark has, so few keys come twice.
func memoryWithDistinctKeys(h *harness, redis string) ([]row, error) {
	const keyRange = 2_000_000_000
	// Of n draws from r, about n*n/2r are repeats. This many more make up for them.
	draws := h.distinctKeys + int(float64(h.distinctKeys)*float64(h.distinctKeys)/keyRange)
	lookUp := func(n int) func(string) error {
		return func(address string) error {
			_, err := h.redisBenchmark(address, n, fmt.Sprint("-t get -c 4 -P 250 -r ", keyRange))
			return err
		}
	}
	return h.memoryGrowth(redis, []memoryStep{
		{"a tenth of the keys", lookUp(draws / 10)},
		{integer(float64(h.distinctKeys)) + " keys", lookUp(draws - draws/10)},
	})
}

func memoryWithBigValue(h *harness, redis string) ([]row, error) {
	value := strings.Repeat("x", 100e6)
	writeAndRead := func(address string) error {
		if _, err := resp.Do(h.ctx, address, "SET", "big", value); err != nil {
			return err
		}
		got, err := resp.Do(h.ctx, address, "GET", "big")
		if err == nil && got != value {
			return errors.New("the value came back changed")
		}
		return err
	}
	return h.memoryGrowth(redis, []memoryStep{{"a 100 MB value, written and read", writeAndRead}})
}

// A memoryStep is some traffic to send to a proxy.
type memoryStep struct {
	name string
	send func(address string) error
}

// memoryGrowth reports how far the proxy's peak memory has risen after each step, from that of an idle one.
func (h *harness) memoryGrowth(redis string, steps []memoryStep) (rows []row, err error) {
	ours, err := h.startProxy(observingProxy, redis)
	if err != nil {
		return nil, err
	}
	defer ours.stop()
	idle, err := ours.peakMemory()
	if err != nil {
		return nil, err
	}
	megabytes := func(bytes float64) string { return fmt.Sprintf("%.1f MB", bytes/1e6) }
	for _, step := range steps {
		if err := step.send(ours.address); err != nil {
			return rows, err
		}
		peak, err := ours.peakMemory()
		if err != nil {
			return rows, err
		}
		rows = append(rows, between("more memory after "+step.name, megabytes, peak-idle, 0, allowedGrowth))
	}
	return rows, nil
}
