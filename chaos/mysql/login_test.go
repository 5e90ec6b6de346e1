package mysql

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/testenv"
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

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errGarbled = errors.New("the bytes came back changed")

func expect(conn net.Conn, message []byte) error {
	got := make([]byte, len(message))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if !bytes.Equal(got, message) {
		return errGarbled
	}
	return nil
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read gave %v, want silence", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
}

// faults do to a proxy what those of package chaos do.
var faults = map[string]func(*proxy.Proxy) (undo func() error){
	"down":      (*proxy.Proxy).Cut,
	"blackhole": proxy.Impairment{Hold: true}.Apply,
	"latency":   proxy.Impairment{Delay: time.Hour}.Apply,
	"bandwidth": proxy.Impairment{BytesPerSecond: 1}.Apply,
	"reset": func(p *proxy.Proxy) func() error {
		defer p.ResetAll()
		return proxy.Impairment{Reset: true}.Apply(p)
	},
}

// A database is a proxy whose server the test plays by hand.
type database struct {
	*proxy.Proxy
	listener net.Listener
}

func (d database) apply(t *testing.T, fault string) (undo func()) {
	undoFault := faults[fault](d.Proxy)
	return func() {
		if err := undoFault(); err != nil {
			t.Fatal(err)
		}
	}
}

func newDatabase(t *testing.T) database {
	listener := testenv.Must(proxy.ListenFree())
	p := testenv.Must(proxy.Start(proxy.Config{Name: "database", Upstream: listener.Addr().String(), Handshake: Login{}}))
	t.Cleanup(func() { listener.Close(); p.Close() })
	return database{p, listener}
}

func (d database) client(t *testing.T) net.Conn {
	client := testenv.Must(net.Dial("tcp", d.Addr()))
	t.Cleanup(func() { client.Close() })
	return client
}

func (d database) accept(t *testing.T) net.Conn {
	server := testenv.Must(d.listener.Accept())
	t.Cleanup(func() { server.Close() })
	return server
}

func relayed(t *testing.T, from, to net.Conn, message []byte) {
	t.Helper()
	testenv.Must(from.Write(message))
	if err := expect(to, message); err != nil {
		t.Fatalf("%q did not arrive: %v", message, err)
	}
}

func TestTheServerNeverHearsOfAClientThatAFaultTurnedAway(t *testing.T) {
	for _, fault := range []string{
		"blackhole", "latency", "bandwidth",
	} {
		d := newDatabase(t)
		undo := d.apply(t, fault)
		impatient, patient := d.client(t), d.client(t)
		_ = impatient.(*net.TCPConn).CloseWrite()
		if _, err := impatient.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("%s: a client that gave up read %v", fault, err)
		}
		undo()
		// The first connection that the server gets is the patient client's.
		relayed(t, d.accept(t), patient, greeting)
	}

	d := newDatabase(t)
	undo := d.apply(t, "reset")
	client, err := net.Dial("tcp", d.Addr())
	if err == nil {
		defer client.Close()
		_, err = client.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a new client got %v, want a reset", err)
	}
	undo()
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
		"down", "reset", "blackhole", "latency", "the run ends",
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
				testenv.Must(server.Write(loggedIn))
				if fault == "blackhole" || fault == "latency" {
					expectSilence(t, client)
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
	testenv.Must(server.Write(authSwitch))
	if answer, err := readPacket(server); err != nil || !bytes.Equal(answer, packet(3, "")) {
		t.Fatalf("the question was answered with %q, %v", answer, err)
	}
	testenv.Must(server.Write(packet(4, "\xff\x15\x04Access denied")))
	if rest := testenv.Must(io.ReadAll(server)); len(rest) > 0 {
		t.Errorf("after the refusal came %q", rest)
	}
}

func TestAGreetingIsAlwaysAnswered(t *testing.T) {
	t.Run("the client leaves before it", func(t *testing.T) {
		d := newDatabase(t)
		client := d.client(t)
		server := d.accept(t)
		client.Close()
		testenv.Must(server.Write(greeting))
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
		if err := d.CheckUpstream(); err != nil {
			t.Fatal(err)
		}
		server := d.accept(t)
		testenv.Must(server.Write(greeting))
		refuse(t, server)
	})
}

func TestADatabaseWhoseClientSpeaksFirstGetsOnlyItsBytes(t *testing.T) {
	d := newDatabase(t)
	defer d.apply(t, "latency")()
	startup := []byte("\x00\x00\x00\x09\x00\x03\x00\x00\x00") // PostgreSQL's
	client := d.client(t)
	testenv.Must(client.Write(startup))
	server := d.accept(t)
	testenv.Must(server.Write([]byte("R")))
	expectSilence(t, client)
	client.Close()
	if got := testenv.Must(io.ReadAll(server)); !bytes.Equal(got, startup) {
		t.Errorf("the server got %q", got)
	}
}

func TestAfterAFewBrokenLoginsTheNextIsNotDelayed(t *testing.T) {
	d := newDatabase(t)
	for range proxy.MaxBrokenHandshakes {
		client := d.client(t)
		server := d.accept(t)
		relayed(t, server, client, greeting)
		relayed(t, client, server, tlsRequest)
		client.Close()
		testenv.Must(io.ReadAll(server))
	}
	defer d.apply(t, "latency")()
	client := d.client(t)
	relayed(t, d.accept(t), client, greeting)
}
