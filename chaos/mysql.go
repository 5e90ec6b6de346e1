package chaos

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"
)

// MySQL and MariaDB count every login that a client starts and does not finish.
// After max_connect_errors of them in a row (100 by default) they block the
// client's host until an administrator flushes the host cache. A fault must not
// cause that, so the database's proxy keeps to four rules:
//
//  1. A fault meets a new connection before the server hears of it (see admit).
//  2. A login that has begun runs to its end untouched. Faults apply again from
//     the server's last answer, by when the server has counted a success.
//  3. If the client leaves without answering the greeting, the proxy answers it
//     with a user that does not exist. A refusal is not held against the host.
//  4. A delay just short of the clients' timeout makes them all leave in the
//     middle of a login, which the proxy cannot finish for them. After a few such,
//     new clients are greeted at once until one logs in, which clears the count.
//
// Any other protocol is recognised by its first bytes, and left alone.

const (
	// loginTimeout is the longest wait for either side: MySQL's connect_timeout.
	loginTimeout = 10 * time.Second

	// TLS hides the end of a login. It is taken to be over when the client has
	// spoken tlsLoginTurns times, which allows for TLS 1.2 and a change of
	// authentication plugin, or has left an answer unanswered for tlsLoginPause.
	tlsLoginTurns = 4
	tlsLoginPause = time.Second

	// maxBrokenLogins is the "few" of rule 4.
	maxBrokenLogins = 3

	// greetingSize is about the length of a greeting, in bytes.
	greetingSize = 100
	// nobody is the user that rule 3 names. It shows in the server's log.
	nobody = "cachedrill-client-left"
)

// A packet is a 3-byte length, a sequence number and a payload.
const (
	headerSize = 4

	// The first byte of a server's payload.
	packetOK       = 0x00
	packetMoreData = 0x01
	packetGreeting = 0x0a
	packetError    = 0xff
	// fastAuthOK, after packetMoreData, says that an OK follows unasked.
	fastAuthOK = 0x03

	// The capability flags that start a client's first payload.
	clientLongPassword     = 1 << 0
	clientProtocol41       = 1 << 9
	clientSSL              = 1 << 11
	clientSecureConnection = 1 << 15
	clientPluginAuth       = 1 << 19
)

// relayLogin passes on a MySQL login, up to the server's last answer, which it
// leaves unread. It returns an error if the connection cannot go on.
func relayLogin(client, server *socket) error {
	speaker, err := nextSpeaker(client, server, loginTimeout)
	if speaker == client && err != nil {
		declineGreeting(server, loginTimeout)
	}
	if speaker != server || err != nil {
		return err
	}
	if !isGreeting(server.unread()) {
		return nil
	}

	_ = server.forward(client) // if the client has left, the next read says so
	speaker, err = nextSpeaker(client, server, loginTimeout)
	if speaker == client && err != nil {
		logInAsNobody(server)
	}
	if speaker != client || err != nil {
		return err
	}
	if capabilities(client.unread())&clientSSL != 0 {
		return relayEncryptedLogin(client, server)
	}
	return relayPlainLogin(client, server)
}

func relayPlainLogin(client, server *socket) error {
	for {
		speaker, err := nextSpeaker(client, server, loginTimeout)
		switch {
		case speaker == nil || err != nil:
			return err
		case speaker == client:
			err = client.forward(server)
		case endsLogin(server.unread()):
			return nil
		default:
			err = server.forward(client)
		}
		if err != nil {
			return err
		}
	}
}

func relayEncryptedLogin(client, server *socket) error {
	turns := 0
	previous := server
	for {
		timeout := loginTimeout
		if previous == server {
			timeout = tlsLoginPause
		}
		speaker, err := nextSpeaker(client, server, timeout)
		switch {
		case speaker == nil || err != nil:
			return err
		case speaker == client:
			if previous == server {
				turns++
			}
			err = client.forward(server)
		case turns >= tlsLoginTurns:
			return nil
		default:
			err = server.forward(client)
		}
		if err != nil {
			return err
		}
		previous = speaker
	}
}

func isGreeting(packet []byte) bool {
	return len(packet) > headerSize && packet[3] == 0 && packet[headerSize] == packetGreeting
}

func capabilities(packet []byte) uint16 {
	if len(packet) < headerSize+2 {
		return 0
	}
	return binary.LittleEndian.Uint16(packet[headerSize:])
}

// endsLogin reports whether a server's packet asks nothing more of the client.
func endsLogin(packet []byte) bool {
	if len(packet) <= headerSize {
		return false
	}
	payload := packet[headerSize:]
	fastAuth := payloadSize(packet) == 2 && bytes.HasPrefix(payload, []byte{packetMoreData, fastAuthOK})
	return payload[0] == packetOK || payload[0] == packetError || fastAuth
}

func payloadSize(header []byte) int { return int(header[0]) | int(header[1])<<8 | int(header[2])<<16 }

// declineGreeting ends a connection that no client will use, if the server
// turns out to be MySQL within the timeout.
func declineGreeting(server *socket, timeout time.Duration) {
	_ = server.SetReadDeadline(time.Now().Add(timeout))
	start, _ := server.reader.Peek(headerSize + 1) // too short after any error
	if !isGreeting(start) {
		return
	}
	if _, err := readPacket(server); err == nil {
		logInAsNobody(server)
	}
}

// logInAsNobody answers a greeting, and then each question until it is refused.
func logInAsNobody(server *socket) {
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
		sequence = question[3] + 1
		answer = nil // no password
		if bytes.Contains(question, []byte("client_ed25519")) {
			answer = make([]byte, 64) // this plugin takes any other length for a broken login
		}
	}
}

func readPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, headerSize)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, payloadSize(packet))...)
	_, err := io.ReadFull(from, packet[headerSize:])
	return packet, err
}
