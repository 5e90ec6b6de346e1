// Package memdb stands in for PostgreSQL, so that the shop runs with nothing installed. It speaks enough of the
// protocol for pgx, knows only the shop's statements, and lets anyone log in.
package memdb

import (
	"context"
	"net"
	"sync"
	"time"
)

// queryTime is how long each statement takes.
const queryTime = 3 * time.Millisecond

// A Server is a running database.
type Server struct {
	listener net.Listener
	tables   tables
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Start listens on an address such as "127.0.0.1:0", and serves until Close.
func Start(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: listener, stop: stop}
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// URL is what a client needs to reach the server.
func (s *Server) URL() string { return URL(s.listener.Addr().String()) }

// URL is what a client needs to reach a server through another address, such as a proxy's.
func URL(address string) string { return "postgres://" + address + "/shop?user=shop&sslmode=disable" }

// Queries counts the statements that have run.
func (s *Server) Queries() int64 { return s.tables.queries.Load() }

// Close ends every connection, and waits for them.
func (s *Server) Close() {
	s.listener.Close()
	s.stop()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() {
			defer conn.Close()
			release := context.AfterFunc(ctx, func() { conn.Close() })
			defer release()
			serve(conn, &s.tables)
		})
	}
}
