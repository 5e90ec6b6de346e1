package chaos

import (
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

func packet(sequence byte, payload string) []byte {
	return append([]byte{byte(len(payload)), 0, 0, sequence}, payload...)
}

var (
	greeting   = packet(0, "\x0a11.4.0-MariaDB\x00")
	plainLogin = packet(1, "\x00\x82\x08\x00app")
	tlsRequest = packet(1, "\x00\x8a\x08\x00")
	authSwitch = packet(2, "\xfemysql_native_password\x00")
	password   = packet(3, "scrambled")
	loggedIn   = packet(4, "\x00\x00\x00")
)

// A database is a proxy whose server the test plays by hand.
type database struct {
	*echo
	listener net.Listener
}

func newDatabase(t *testing.T) database {
	listener := must(ListenFree())
	proxy := must(NewProxy(DatabaseProxy, "", listener.Addr().String()))
	t.Cleanup(func() { listener.Close(); proxy.Close() })
	return database{&echo{Proxy: proxy, rig: &Targets{Database: &Node{Proxy: proxy}}}, listener}
}

func (d database) client(t *testing.T) net.Conn {
	client := must(net.Dial("tcp", d.Addr()))
	t.Cleanup(func() { client.Close() })
	return client
}

func (d database) accept(t *testing.T) net.Conn {
	server := must(d.listener.Accept())
	t.Cleanup(func() { server.Close() })
	return server
}

func relayed(t *testing.T, from, to net.Conn, message []byte) {
	t.Helper()
	must(from.Write(message))
	if err := expect(to, message); err != nil {
		t.Fatalf("%q did not arrive: %v", message, err)
	}
}

func TestTheServerNeverHearsOfAClientThatAFaultTurnedAway(t *testing.T) {
	for _, fault := range []string{
		"kind: db_blackhole", "kind: db_latency, latency: 1h", "kind: db_bandwidth, per_second: 1B",
	} {
		d := newDatabase(t)
		lift := d.apply(t, fault)
		impatient, patient := d.client(t), d.client(t)
		_ = impatient.(*net.TCPConn).CloseWrite()
		if _, err := impatient.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("%s: a client that gave up read %v", fault, err)
		}
		lift()
		// The first connection that the server gets is the patient client's.
		relayed(t, d.accept(t), patient, greeting)
	}

	d := newDatabase(t)
	lift := d.apply(t, "kind: db_reset, for: 1s")
	client, err := net.Dial("tcp", d.Addr())
	if err == nil {
		defer client.Close()
		_, err = client.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a new client got %v, want a reset", err)
	}
	lift()
	next := d.client(t)
	relayed(t, d.accept(t), next, greeting)
}

func TestALoginUnderWayRunsToItsEnd(t *testing.T) {
	logins := map[string][][]byte{
		"plain": {plainLogin, authSwitch, password},
		"TLS": {
			tlsRequest, []byte("certificate"), []byte("key"), []byte("finished"),
			[]byte("login"), []byte("switch"), []byte("password"),
		},
	}
	for _, fault := range []string{
		"kind: db_down", "kind: db_reset, for: 1s", "kind: db_blackhole", "kind: db_latency, latency: 1h", "the run ends",
	} {
		for name, messages := range logins {
			t.Run(fault+"/"+name, func(t *testing.T) {
				d := newDatabase(t)
				client := d.client(t)
				server := d.accept(t)
				relayed(t, server, client, greeting)
				if fault == "the run ends" {
					go d.Close()
				} else {
					d.apply(t, fault)
				}
				from, to := client, server
				for _, message := range messages {
					relayed(t, from, to, message)
					from, to = to, from
				}
				if fault == "the run ends" {
					return
				}
				// The fault applies again from the server's last answer.
				must(server.Write(loggedIn))
				if fault == "kind: db_blackhole" || fault == "kind: db_latency, latency: 1h" {
					silent(t, client)
				} else if expect(client, loggedIn) == nil {
					t.Error("the connection outlived its login")
				}
			})
		}
	}
}

// refuse plays a server that has greeted, and wants its login finished.
func refuse(t *testing.T, server net.Conn) {
	t.Helper()
	login, err := readPacket(server)
	if err != nil || !bytes.Contains(login, []byte(nobody)) {
		t.Fatalf("the greeting was answered with %q, %v", login, err)
	}
	must(server.Write(authSwitch))
	if answer, err := readPacket(server); err != nil || !bytes.Equal(answer, packet(3, "")) {
		t.Fatalf("the question was answered with %q, %v", answer, err)
	}
	must(server.Write(packet(4, "\xff\x15\x04Access denied")))
	if rest := must(io.ReadAll(server)); len(rest) > 0 {
		t.Errorf("after the refusal came %q", rest)
	}
}

func TestAGreetingIsAlwaysAnswered(t *testing.T) {
	t.Run("the client leaves before it", func(t *testing.T) {
		d := newDatabase(t)
		client := d.client(t)
		server := d.accept(t)
		client.Close()
		must(server.Write(greeting))
		refuse(t, server)
	})
	t.Run("the client leaves after it", func(t *testing.T) {
		d := newDatabase(t)
		client := d.client(t)
		server := d.accept(t)
		relayed(t, server, client, greeting)
		client.Close()
		refuse(t, server)
	})
	t.Run("the check at the start", func(t *testing.T) {
		d := newDatabase(t)
		if err := d.checkUpstream(); err != nil {
			t.Fatal(err)
		}
		server := d.accept(t)
		must(server.Write(greeting))
		refuse(t, server)
	})
}

func TestADatabaseWhoseClientSpeaksFirstGetsOnlyItsBytes(t *testing.T) {
	d := newDatabase(t)
	defer d.apply(t, "kind: db_latency, latency: 1h")()
	startup := []byte("\x00\x00\x00\x09\x00\x03\x00\x00\x00") // PostgreSQL's
	client := d.client(t)
	must(client.Write(startup))
	server := d.accept(t)
	must(server.Write([]byte("R")))
	silent(t, client)
	client.Close()
	if got := must(io.ReadAll(server)); !bytes.Equal(got, startup) {
		t.Errorf("the server got %q", got)
	}
}

func TestAfterAFewBrokenLoginsTheNextIsNotDelayed(t *testing.T) {
	d := newDatabase(t)
	for range maxBrokenLogins {
		client := d.client(t)
		server := d.accept(t)
		relayed(t, server, client, greeting)
		relayed(t, client, server, tlsRequest)
		client.Close()
		must(io.ReadAll(server))
	}
	defer d.apply(t, "kind: db_latency, latency: 1h")()
	client := d.client(t)
	relayed(t, d.accept(t), client, greeting)
}
