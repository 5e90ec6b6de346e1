package record

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
)

// From format 2, each line ends in the field "sum". It is the CRC-32C of every
// line so far, each up to that field. So a changed byte shows in its own line,
// and a missing line in the next.
const (
	sumField  = `,"sum":"`
	sumFormat = sumField + `%08x"}`
	sumLength = len(sumField) + len(`00000000"}`)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A checksum is the running sum of a record's lines.
type checksum uint32

// seal adds the sum to the next line, which is a JSON object.
func (c *checksum) seal(object []byte) []byte {
	body := bytes.TrimSuffix(object, []byte("}"))
	*c = checksum(crc32.Update(uint32(*c), castagnoli, body))
	return fmt.Appendf(body, sumFormat, *c)
}

// verify checks the sum at the end of the next line.
func (c *checksum) verify(text []byte) error {
	end := max(len(text)-sumLength, 0)
	*c = checksum(crc32.Update(uint32(*c), castagnoli, text[:end]))
	if string(text[end:]) != fmt.Sprintf(sumFormat, *c) {
		return errors.New("its checksum does not match: this line was changed, or one before it is missing")
	}
	return nil
}
