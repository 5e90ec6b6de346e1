// Package target is the reference product service: Redis in front of a database, served by a bounded pool
// of workers. It is what a drill loads when no service of the user's is named.
//
// This package assembles it. A Config, made of a scenario's Settings and the Backends to use, gives a
// Service. A Server puts workers and a queue in front of the Service, and a request goes:
//
//	httpapi, or the generator in this process → Server.Submit → queue → worker → cache → Redis, db
//
// The parts are:
//
//   - catalog: products, their IDs and their pages.
//   - cache: the read and write paths, with one mitigation to a file.
//   - db: the products table, behind a model of a server's capacity.
//   - httpapi: the HTTP server, the admin calls and their client, and Prometheus metrics.
//
// Before a run, LoadDatabase and Preload fill the servers.
package target
