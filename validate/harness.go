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
func memory(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	few, many := r.of("", "few"), r.of("", "many")
	return []line{
		near("requests answered first", format.Number, few.total(record.OK), 100e3, 0.01),
		near("requests answered then", format.Number, many.total(record.OK), 50e6, 0.01),
		near("peak resident memory: as after the first", format.Bytes, many.value(record.HarnessMemory), few.value(record.HarnessMemory), 0.25),
	}, nil
}

// silent drives a server that reads every request and answers none. Exit 1 is
// the target's failure; the generator's would be 3.
func silent(t *trial) ([]line, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go func() {
				defer c.Close()
				_, _ = io.Copy(io.Discard, c) // until the generator gives it up
			}()
		}
	}()
	r, err := t.record(1, "--set", "target.url=http://"+listener.Addr().String())
	if err != nil {
		return nil, err
	}
	const requests = 3e6
	return []line{
		between("requests offered", whole, r.all().total(record.Offered), requests, requests),
		between("requests timed out", whole, r.all().total(record.TimedOut), requests, requests),
		near("peak resident memory at 20-30 s: as at 10-20 s", format.Bytes, r.of("", "last").value(record.HarnessMemory), r.of("", "middle").value(record.HarnessMemory), 0.1),
	}, nil
}

// counts reads the servers with clients of its own, not with the harness's meters.
func counts(t *trial) ([]line, error) {
	cache, err := servers.StartRedis(t.ctx, spec.Local, settings.Default[spec.Redis](), "")
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	database, err := servers.StartDB(t.ctx, spec.Local, spec.Database{})
	if err != nil {
		return nil, err
	}
	defer database.Close()
	login, err := mysql.ParseDSN(database.DirectDSN)
	options, unread := redis.ParseURL(cache.Direct().URL)
	db, unopened := sql.Open(database.Driver, database.DirectDSN)
	if err := errors.Join(err, unread, unopened); err != nil {
		return nil, err
	}
	defer db.Close()
	client := redis.NewClient(options)
	defer client.Close()

	var failure error
	status := func(name string) (n float64) {
		failure = errors.Join(failure, db.QueryRowContext(t.ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &n))
		return n
	}
	info := func(name string) float64 {
		reply := client.InfoMap(t.ctx, "stats")
		n, err := strconv.ParseFloat(reply.Item("Stats", name), 64)
		failure = errors.Join(failure, reply.Err(), err)
		return n
	}
	selects, inserts := status("Com_select"), status("Com_insert")
	r, err := t.run("--redis", cache.Direct().URL, "--db", fmt.Sprintf("mysql://%s@%s/%s", login.User, login.Addr, login.DBName))
	if err != nil {
		return nil, err
	}
	agree := func(m record.Metric, source string, theirs, fewer float64) line {
		return between(fmt.Sprintf("%s, against %s", m, source), whole, r.all().total(m), math.Ceil(theirs-fewer), theirs)
	}
	const setUp = 3 // statements that ask the version, or begin the table
	// The service takes a value whose expiry passes on its way from Redis for a miss.
	const expiredInFlight = 0.001
	hits, misses := info("keyspace_hits"), info("keyspace_misses")
	lines := []line{
		between("Redis lookups, against keyspace hits and misses", whole, r.all().total(record.RedisHits)+r.all().total(record.RedisMisses), hits+misses, hits+misses),
		agree(record.RedisHits, "keyspace_hits", hits, expiredInFlight*hits),
		agree(record.DBQueries, "Com_select", status("Com_select")-selects, setUp),
		agree(record.DBWrites, "Com_insert", status("Com_insert")-inserts, setUp),
	}
	return lines, failure
}
