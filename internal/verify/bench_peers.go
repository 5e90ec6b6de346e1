package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A rateProbe runs one generator, and gives its highest rate.
type rateProbe func() (float64, error)

// medianRates gives the median of each probe. They take turns, since a machine's speed drifts.
func medianRates(probes ...rateProbe) (medians []float64, err error) {
	const rounds = 3
	rates := make([][rounds]float64, len(probes))
	for round := range rounds {
		for i, probe := range probes {
			rates[i][round], err = probe()
			if err != nil {
				return nil, err
			}
		}
	}
	for i := range rates {
		medians = append(medians, median(rates[i][:]))
	}
	if slices.Contains(medians, 0) { // any rate would beat it
		return nil, errors.New("a generator got no answers; the machine may be busy")
	}
	return medians, nil
}

func (h *harness) wrk(url string) rateProbe {
	return h.peer("wrk", "-t 1 -c 64 -d 2s "+url, `Requests/sec:\s*([\d.]+)`)
}

func (h *harness) hey(url string) rateProbe {
	return h.peer("hey", "-c 64 -z 1s "+url, `Requests/sec:\s*([\d.]+)`)
}

func (h *harness) h2load(url string) rateProbe {
	return h.peer("h2load", "--h1 -c 16 -m 256 -D 1 "+url, `([\d.]+) req/s`)
}

// peer runs another generator on the client's core, and reads its rate from what it prints.
func (h *harness) peer(program, args, ratePattern string) rateProbe {
	return func() (float64, error) {
		out, err := output(h.command(h.clientCore, program, strings.Fields(args)...))
		if err != nil {
			return 0, err
		}
		match := regexp.MustCompile(ratePattern).FindSubmatch(out)
		if match == nil {
			return 0, fmt.Errorf("%s printed no rate:\n%s", program, out)
		}
		return strconv.ParseFloat(string(match[1]), 64)
	}
}

func (h *harness) vegeta(url string) rateProbe {
	return func() (float64, error) {
		report, err := h.vegetaAttack(url, "-rate 0 -max-workers 64 -duration 1s -insecure")
		return report.Throughput, err
	}
}

type vegetaReport struct {
	Throughput float64
	Latencies  struct {
		P50 time.Duration `json:"50th"`
	}
}

// vegetaAttack makes its report afterwards, so as not to slow the attack.
func (h *harness) vegetaAttack(url, flags string) (report vegetaReport, err error) {
	results := filepath.Join(h.dir, "vegeta.bin")
	attack := h.command(h.clientCore, "vegeta", append(strings.Fields("attack "+flags), "-output", results)...)
	attack.Stdin = strings.NewReader("GET " + url + "\n")
	if _, err := output(attack); err != nil {
		return report, err
	}
	out, err := output(h.command(anyCore, "vegeta", "report", "-type", "json", results))
	if err != nil {
		return report, err
	}
	err = json.Unmarshal(out, &report)
	return report, err
}
