package external

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testPassword) {
		t.Errorf("got error %v, want one with %q and no password", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	check(t, lifecycle.Retry(context.Background(), 40*time.Second, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("still waiting until %s", what)
		}
		return nil
	}))
}

const testPassword = "hunter2"

// A userServer is a real server that plays the user's own.
type userServer struct {
	url    string
	client *redis.Client // of a Redis
	dsn    string        // of a database
}

// freePort returns a port that the kernel has just found free.
func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func startRedis(t *testing.T) userServer {
	if local.FindRedis() == "" {
		testenv.Missing(t, "Redis is not installed")
	}
	port := freePort()
	argv := []string{local.FindRedis(), "--bind", "127.0.0.1", "--port", port, "--save", ""}
	t.Cleanup(must(local.Spawn(argv, nil, t.TempDir())).Kill)
	client := endpoint.AdminClient(redis.UniversalOptions{}, "127.0.0.1:"+port)
	t.Cleanup(func() { client.Close() })
	eventually(t, "Redis answers", func() bool { return client.Ping(t.Context()).Err() == nil })
	return userServer{url: "redis://127.0.0.1:" + port, client: client}
}

func startDatabase(t *testing.T) userServer {
	if local.FindDatabase() == "" {
		testenv.Missing(t, "the database is not installed")
	}
	dir, port := t.TempDir(), freePort()
	argv := must(local.InstallDatabase(t.Context(), dir, []string{"--port=" + port, "--innodb-use-native-aio=0"}))
	t.Cleanup(must(local.Spawn(argv, nil, dir)).Kill)
	server := "root@tcp(127.0.0.1:" + port + ")/"
	root := must(sql.Open("mysql", server))
	defer root.Close()
	eventually(t, "the database answers", func() bool { return root.Ping() == nil })
	must(root.Exec("CREATE DATABASE shop"))
	return userServer{url: "mysql://root@127.0.0.1:" + port + "/shop", dsn: server + "shop"}
}

func dialDB(t *testing.T, url string) *Database {
	d := must(DialDB(t.Context(), url))
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}
