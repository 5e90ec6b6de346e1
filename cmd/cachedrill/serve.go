package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/scenarios"
)

// bareService stands in for a scenario. Its rate only sizes the queue.
const bareService = "{duration: 1s, traffic: {any: {rate: 300k}}}"

func serveCommand() *cobra.Command {
	var (
		sf                       scenarioFlags
		options                  system.Options
		listen, name, configFile string
	)
	cmd := &cobra.Command{
		Use:   "serve [NAME|FILE]",
		Short: "Run the reference service alone, until interrupted",
		Long: `Run the reference service alone, set up as one variant of a scenario or by --set.

  GET, PUT /products/{id}       GET /health, /metrics
  POST /admin/cache/warmup      GET /admin/cache/absent

Processes with the same --name, and URLs of the same servers, form one service.
The first loads the data, and the last to stop removes it.

It has no authentication, so keep it off networks that you do not trust.`,
		Example: "  cachedrill serve incident --variant after\n  cachedrill serve --set mitigations.bloom=true",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := sf.served(args)
			if err != nil {
				return err
			}
			listener, err := runner.Listen(listen)
			if err != nil {
				return runError{err}
			}
			defer listener.Close()
			catchSignals(cmd)
			if configFile != "" {
				return asRunError(system.ServeConfig(cmd.Context(), configFile, listener, cmd.OutOrStdout()))
			}
			options.Log = cmd.ErrOrStderr()
			provider := system.NewProvider(options)
			defer closeRunner(cmd, provider)
			return asRunError(provider.Serve(cmd.Context(), s, name, listener, cmd.OutOrStdout()))
		},
	}
	sf.add(cmd)
	addServerFlags(cmd, &options.Redis, &options.DB)
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8080", "listen at this `PORT` of loopback, or host:port")
	cmd.Flags().StringVar(&name, "name", "", "form one service with the other processes of this `NAME`, --redis and --db")
	cmd.Flags().StringVar(&configFile, system.ConfigFlag, "", "")
	cmd.Flags().Lookup(system.ConfigFlag).Hidden = true // for --link http
	return cmd
}

// served gives the scenario whose one variant is to be served.
func (f *scenarioFlags) served(args []string) (*scenarios.Scenario, error) {
	d, err := scenarios.Parse("serve", ".", []byte(bareService))
	if len(args) > 0 {
		d, err = scenarios.Open(args[0])
	}
	if err != nil {
		return nil, err
	}
	s, err := f.apply(d)
	if err == nil && len(s.Variants) > 1 {
		return nil, errors.New("choose one of the scenario's variants with --variant")
	}
	return s, err
}
