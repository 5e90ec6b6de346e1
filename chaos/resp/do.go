package resp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
)

// An Error is a reply in which Redis refuses a command.
type Error string

func (e Error) Error() string { return string(e) }

// Do sends one command, on a new connection with no login. It returns the text of
// a reply that is a string. Of an array it reads only the first line, so a huge one
// costs Redis its work and us none.
func Do(ctx context.Context, addr string, words ...string) (string, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	_, err = conn.Write(command)
	var reply string
	if err == nil {
		reply, err = readReply(bufio.NewReader(conn))
	}
	if err != nil {
		return "", cmp.Or(ctx.Err(), err) // if ctx closed the connection, say so
	}
	return reply, nil
}

func readReply(r *bufio.Reader) (string, error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return "", err
	}
	size, isNumber := parseInt(bytes.TrimSpace(line[1:]))
	if line[0] == '$' && isNumber && size >= 0 {
		text := make([]byte, size)
		_, err := io.ReadFull(r, text)
		return string(text), err
	}
	text := strings.TrimSpace(string(line[1:]))
	if line[0] == '-' {
		return "", Error(text)
	}
	return text, nil
}
