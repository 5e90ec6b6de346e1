package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strconv"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

// memory compares two phases of one process. Between processes, how long the
// first connections take moves the level by more than 50 million requests do.
func memory(r result) []row {
	few, many := r.window("", "few"), r.window("", "many")
	return []row{
		near("requests answered first", format.Number, few.total(record.OK), 100e3, 0.01),
		near("requests answered then", format.Number, many.total(record.OK), 50e6, 0.01),
		near("peak resident memory: as after the first", format.Bytes,
			many.value(record.HarnessMemory), few.value(record.HarnessMemory), 0.25),
	}
}

// silent drives a server that reads every request and answers none. Exit 1 blames
// the target; blaming the generator would be 3.
func silent(h *harness) ([]row, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go readAndNeverAnswer(listener)
	r, err := h.runExpecting(1, h.ownScenario(), "--set", "target.url=http://"+listener.Addr().String())
	if err != nil {
		return nil, err
	}
	const requests = 3e6
	return []row{
		between("requests offered", integer, r.all().total(record.Offered), requests, requests),
		between("requests timed out", integer, r.all().total(record.TimedOut), requests, requests),
		near("peak resident memory at 20-30 s: as at 10-20 s", format.Bytes,
			r.window("", "last").value(record.HarnessMemory), r.window("", "middle").value(record.HarnessMemory), 0.1),
	}, nil
}

func readAndNeverAnswer(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn) // until the generator gives it up
		}()
	}
}

// counts compares a run's counts with the servers' own. It reads those with clients
// of its own, so that a mistake in cachedrill's readings cannot hide itself.
func counts(h *harness) ([]row, error) {
	cache, err := servers.StartRedis(h.ctx, spec.Local, settings.Default[spec.Redis](), "")
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	database, err := servers.StartDB(h.ctx, spec.Local, spec.Database{})
	if err != nil {
		return nil, err
	}
	defer database.Close()
	login, err := mysql.ParseDSN(database.DirectDSN)
	redisOptions, redisErr := redis.ParseURL(cache.Direct().URL)
	db, dbErr := sql.Open(database.Driver, database.DirectDSN)
	if err := errors.Join(err, redisErr, dbErr); err != nil {
		return nil, err
	}
	defer db.Close()
	client := redis.NewClient(redisOptions)
	defer client.Close()

	var readErr error
	status := func(name string) (n float64) {
		err := db.QueryRowContext(h.ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &n)
		readErr = errors.Join(readErr, err)
		return n
	}
	info := func(name string) float64 {
		reply := client.InfoMap(h.ctx, "stats")
		n, err := strconv.ParseFloat(reply.Item("Stats", name), 64)
		readErr = errors.Join(readErr, reply.Err(), err)
		return n
	}
	selects, inserts := status("Com_select"), status("Com_insert")
	dbURL := fmt.Sprintf("mysql://%s@%s/%s", login.User, login.Addr, login.DBName)
	r, err := h.run(h.ownScenario(), "--redis", cache.Direct().URL, "--db", dbURL)
	if err != nil {
		return nil, err
	}
	// agree allows the run to count up to so many fewer than the server.
	agree := func(m record.Metric, source string, theirs, fewer float64) row {
		return between(fmt.Sprintf("%s, against %s", m, source), integer, r.all().total(m), math.Ceil(theirs-fewer), theirs)
	}
	const setUp = 3 // statements that ask the version, or begin the table
	// The service takes a value whose expiry passes on its way from Redis for a miss.
	const expiredInFlight = 0.001
	hits, misses := info("keyspace_hits"), info("keyspace_misses")
	lookups := r.all().total(record.RedisHits) + r.all().total(record.RedisMisses)
	rows := []row{
		between("Redis lookups, against keyspace hits and misses", integer, lookups, hits+misses, hits+misses),
		agree(record.RedisHits, "keyspace_hits", hits, expiredInFlight*hits),
		agree(record.DBQueries, "Com_select", status("Com_select")-selects, setUp),
		agree(record.DBWrites, "Com_insert", status("Com_insert")-inserts, setUp),
	}
	return rows, readErr
}
