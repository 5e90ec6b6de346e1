package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cachedrill/cachedrill/scenarios"
)

// loadSettings are the flags of load, and the settings of a scenario that they stand for.
var loadSettings = []struct{ flag, path, usage string }{
	{"rate", "traffic.load.rate", "requests a second, `R`; leave it out to replay a trace at its recorded timing"},
	{"duration", "duration", "how long, `D` (default 10s)"},
	{"timeout", "timeout", "`D` for each request, from its scheduled instant (default 1s)"},
	{"settle", "settle", "load for `D` before the part that is measured"},
	{"connections", "target.connections", "open at most `N` connections (default 1024)"},
	{"min-connections", "target.min_connections", "use `N` connections in turn, to reach every backend (default 32)"},
	{"on-timeout", "target.on_timeout", "`hang_up|wait`: close the connection at the timeout, or not (default hang_up)"},
	{"ca-file", "target.ca_file", "trust the certificate authorities in this PEM `FILE`"},
	{"pipeline", "target.pipeline", "`N` requests in flight on a connection (default 1)"},
	{"method", "target.method", "the method `M` (default GET, or POST with a body)"},
	{"body", "target.body", "the body `B`; {key} stands for the key"},
	{"arrivals", "traffic.load.arrivals", "`uniform|poisson` (default poisson)"},
	{"seed", "seed", "the seed `N` (default 1)"},
	{"trace", "traffic.load.keys.trace.file", "take the keys from this trace `FILE`"},
	{"column", "traffic.load.keys.trace.column", "the trace's key `COLUMN`, by name or number"},
	{"speed", "traffic.load.keys.speed", "replay the trace `F` times as fast as it was recorded"},
}

func loadCommand() *cobra.Command {
	var (
		df            drillFlags
		headers, sets []string
	)
	cmd := &cobra.Command{
		Use:   "load URL",
		Short: "Offer an open-loop load to a URL, with no scenario file",
		Long: `Offer an open-loop load to a URL. {key} in the URL, a header or the body stands
for the key: an ID from 1 to 100k at Zipf 1.2, or the keys of --trace.
${NAME} stands for an environment variable, which keeps a secret off the command line.`,
		Example: "  cachedrill load 'http://127.0.0.1:8080/products/{key}' --rate 5k --duration 30s",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := loadDocument(cmd.Flags(), args[0], headers)
			if err == nil {
				d, err = d.Set(sets...)
			}
			if err != nil {
				return err
			}
			return df.drill(cmd, d, scenarios.Options{})
		},
	}
	for _, s := range loadSettings {
		cmd.Flags().String(s.flag, "", s.usage)
	}
	cmd.Flags().Bool("insecure", false, "do not verify the server's certificate")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a header `H`, as 'Name: value'; may be repeated")
	cmd.Flags().StringArrayVar(&sets, "set", nil,
		"any other setting of a scenario, as `PATH=VALUE`; the stream is called load")
	df.addShards(cmd)
	addOut(cmd, &df.out)
	return cmd
}

func loadDocument(flags *pflag.FlagSet, url string, headers []string) (scenarios.Document, error) {
	d, err := scenarios.Parse("load", ".", []byte("{name: load, duration: 10s}"))
	if err != nil {
		return d, err
	}
	if !flags.Changed("rate") && !flags.Changed("trace") {
		return d, errors.New("give --rate, or a --trace that has times")
	}
	d = d.With("the URL", url, "target", "url")
	for _, s := range loadSettings {
		if flag := flags.Lookup(s.flag); flag.Changed {
			d = d.With("--"+s.flag, flag.Value.String(), strings.Split(s.path, ".")...)
		}
	}
	if flag := flags.Lookup("insecure"); flag.Changed {
		d = d.With("--insecure", flag.Value.String(), "target", "insecure")
	}
	return d.WithHeaders(headers)
}
