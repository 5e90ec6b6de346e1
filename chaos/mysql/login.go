package mysql

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Login is the proxy.Handshake of a database.
//
// MySQL and MariaDB count every login that a client starts and does not finish.
// After max_connect_errors of them in a row (100 by default) they block the
// client's host until an administrator flushes the host cache. A fault must not
// cause that, so four rules hold. The proxy sees to 1 and 4, and Login to 2 and 3.
//
//  1. A fault meets a new connection before the server hears of it.
//  2. A login that has begun runs to its end untouched. Faults apply again from
//     the server's last answer, by when the server has counted a success.
//  3. If the client leaves without answering the greeting, the proxy answers it
//     with a user that does not exist. A refusal is not held against the host.
//  4. A delay just short of the clients' timeout makes them all leave in the
//     middle of a login, which the proxy cannot finish for them. After
//     proxy.MaxBrokenHandshakes such, new clients are greeted at once until one
//     logs in, which clears the count.
//
// Any other protocol is recognised by its first bytes, and left alone.
type Login struct{}

const (
	// loginTimeout is the longest wait for either side: MySQL's connect_timeout.
	loginTimeout = 10 * time.Second

	// TLS hides the end of a login. It is taken to be over when the client has
	// spoken tlsLoginTurns times, which allows for TLS 1.2 and a change of
	// authentication plugin, or has left an answer unanswered for tlsLoginPause.
	tlsLoginTurns = 4
	tlsLoginPause = time.Second

	// declineTimeout is how long Decline waits for a greeting.
	declineTimeout = 2 * time.Second

	// nobody is the user that rule 3 names. It shows in the server's log.
	nobody = "cachedrill-client-left"
)

// Decline implements proxy.Handshake.
func (Login) Decline(server *proxy.Socket) { declineGreeting(server, declineTimeout) }

// Relay passes on a MySQL login, up to the server's last answer, which it
// leaves unread. It returns an error if the connection cannot go on.
func (Login) Relay(client, server *proxy.Socket) error {
	speaker, err := proxy.NextSpeaker(client, server, loginTimeout)
	if speaker == client && err != nil {
		declineGreeting(server, loginTimeout)
	}
	if speaker == server && err != nil {
		return proxy.ErrServerLeft
	}
	if speaker != server {
		return err
	}
	if !isGreeting(server.Unread()) {
		return nil
	}

	_ = server.Forward(client) // if the client has left, the next read says so
	speaker, err = proxy.NextSpeaker(client, server, loginTimeout)
	if speaker == client && err != nil {
		logInAsNobody(server)
	}
	if speaker != client || err != nil {
		return err
	}
	if capabilities(client.Unread())&clientSSL != 0 {
		return relayEncryptedLogin(client, server)
	}
	return relayPlainLogin(client, server)
}

func relayPlainLogin(client, server *proxy.Socket) error {
	for {
		speaker, err := proxy.NextSpeaker(client, server, loginTimeout)
		switch {
		case speaker == nil || err != nil:
			return err
		case speaker == client:
			err = client.Forward(server)
		case endsLogin(server.Unread()):
			return nil
		default:
			err = server.Forward(client)
		}
		if err != nil {
			return err
		}
	}
}

func relayEncryptedLogin(client, server *proxy.Socket) error {
	turns := 0
	previous := server
	for {
		timeout := loginTimeout
		if previous == server {
			timeout = tlsLoginPause
		}
		speaker, err := proxy.NextSpeaker(client, server, timeout)
		switch {
		case speaker == nil || err != nil:
			return err
		case speaker == client:
			if previous == server {
				turns++
			}
			err = client.Forward(server)
		case turns >= tlsLoginTurns:
			return nil
		default:
			err = server.Forward(client)
		}
		if err != nil {
			return err
		}
		previous = speaker
	}
}

// declineGreeting ends a connection that no client will use, if the server
// turns out to be MySQL within the timeout.
func declineGreeting(server *proxy.Socket, timeout time.Duration) {
	_ = server.SetReadDeadline(time.Now().Add(timeout))
	start, _ := server.Peek(headerSize + 1) // too short after any error
	if !isGreeting(start) {
		return
	}
	if _, err := readPacket(server); err == nil {
		logInAsNobody(server)
	}
}

// logInAsNobody answers a greeting, and then each question until it is refused.
func logInAsNobody(server *proxy.Socket) {
	_ = server.SetDeadline(time.Now().Add(loginTimeout))
	const flags = clientLongPassword | clientProtocol41 | clientSecureConnection | clientPluginAuth
	const maxPacket, utf8mb4 = 1 << 20, 45
	answer := binary.LittleEndian.AppendUint32(nil, flags)
	answer = binary.LittleEndian.AppendUint32(answer, maxPacket)
	answer = append(answer, utf8mb4)
	answer = append(answer, make([]byte, 23)...) // reserved
	answer = append(answer, nobody+"\x00"...)
	answer = append(answer, 0) // the length of the password
	answer = append(answer, "mysql_native_password\x00"...)

	sequence := byte(1)
	for range 4 { // more questions than any plugin asks
		header := []byte{byte(len(answer)), 0, 0, sequence}
		if _, err := server.Write(append(header, answer...)); err != nil {
			return
		}
		question, err := readPacket(server)
		if err != nil || endsLogin(question) {
			return
		}
		sequence = question[sequenceIndex] + 1
		answer = nil // no password
		if bytes.Contains(question, []byte("client_ed25519")) {
			answer = make([]byte, 64) // this plugin takes any other length for a broken login
		}
	}
}
