// Package mysql knows as much of the MySQL protocol as a database's proxy needs.
// Login keeps faults from getting the client's host blocked, and Reader pairs
// statements with their results.
package mysql

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/cachedrill/cachedrill/chaos/internal/frame"
)

// A packet is a 3-byte length, a sequence number and a payload.
const (
	headerSize    = 4
	sequenceIndex = 3
	// maxPayload is the size of a packet that the next one continues.
	maxPayload = 1<<24 - 1

	// The first byte of a server's payload.
	packetOK        = 0x00
	packetMoreData  = 0x01
	packetGreeting  = 0x0a
	packetLocalFile = 0xfb
	packetEOF       = 0xfe
	packetError     = 0xff
	// fastAuthOK, after packetMoreData, says that an OK follows unasked.
	fastAuthOK = 0x03

	// The capability flags that start a client's first payload.
	clientLongPassword     = 1 << 0
	clientCompress         = 1 << 5
	clientProtocol41       = 1 << 9
	clientSSL              = 1 << 11
	clientSecureConnection = 1 << 15
	clientPluginAuth       = 1 << 19
	clientDeprecateEOF     = 1 << 24
	clientOptionalMetadata = 1 << 25
	clientZstd             = 1 << 26
	clientQueryAttributes  = 1 << 27
	// MariaDB has 32 more, which it announces by leaving clientLongPassword unset.
	mariaDBCacheMetadata = 1 << 36

	// The status flags that end a result.
	statusMoreResults        = 1 << 3
	statusCursorExists       = 1 << 6
	statusNoBackslashEscapes = 1 << 9
)

func isGreeting(packet []byte) bool {
	return len(packet) > headerSize && packet[sequenceIndex] == 0 && packet[headerSize] == packetGreeting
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

func readPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, headerSize)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, payloadSize(packet))...)
	_, err := io.ReadFull(from, packet[headerSize:])
	return packet, err
}

func parseHeader(header []byte) frame.Header {
	size := payloadSize(header)
	return frame.Header{Size: size, Tag: header[sequenceIndex], Continued: size == maxPayload}
}
