// Package sqlwire reads a database's traffic, without being told which server it is.
package sqlwire

import (
	"github.com/cachedrill/cachedrill/chaos/mysql"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// ProxyConfig returns the observers and the handshake of a database's proxy. The caller adds its name and addresses.
func ProxyConfig(_ *sqlstats.Stats, tracker *usage.Tracker) proxy.Config {
	return proxy.Config{
		NewObserver: func() proxy.Observer { return &mysql.Observer{Tracker: tracker} },
		Handshake:   mysql.Login{},
	}
}
