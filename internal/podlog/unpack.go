package podlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cachedrill/cachedrill/record"
)

const (
	maxLineBytes   = 16 << 20
	maxPackedBytes = 256 << 20
	maxRecordBytes = 2 << 30
)

// ErrUnfinished says that a log ends before its record does, as a killed shard's will.
var ErrUnfinished = errors.New("the shard did not finish")

// Unpack finds one packed record in a log and writes it to dir, which must be
// new or empty. Other lines, and prefixes such as time stamps, are ignored.
// Nothing is written unless the record is whole.
func Unpack(r io.Reader, dir string) error {
	if err := record.Vacant(dir); err != nil {
		return err
	}
	// PowerShell saves a command's output as UTF-16.
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLineBytes)
	var a assembler
	for line := 1; scanner.Scan(); line++ {
		if err := a.add(scanner.Text()); err != nil {
			return fmt.Errorf("line %d of the log: %w", line, err)
		}
	}
	switch {
	case scanner.Err() != nil:
		return fmt.Errorf("read the log: %w", scanner.Err())
	case a.parts == 0:
		return fmt.Errorf("%w: its log holds no record; "+
			"it is still running, was killed, failed to start or lacks --print-record", ErrUnfinished)
	case !a.complete:
		return fmt.Errorf("%w: its record is cut off after part %d; "+
			"it was killed while printing, or the log was fetched too early", ErrUnfinished, a.parts)
	}
	return decompress(a.packed, dir)
}

// An assembler joins the parts of a record, which must come in order.
type assembler struct {
	packed   []byte
	parts    int
	complete bool
}

func (a *assembler) add(line string) error {
	_, line, _ = strings.Cut(line, linePrefix)
	digits, body, _ := strings.Cut(strings.TrimSpace(line), " ")
	number, err := strconv.Atoi(digits)
	isRecordLine := err == nil && number > 0
	switch {
	case !isRecordLine:
		return nil
	case a.complete || number <= a.parts:
		return errors.New("a second record begins; save each pod's log on its own")
	case a.parts == 0 && number > 1:
		return fmt.Errorf("the record's first %d parts are missing: fetch the log with --tail=-1; "+
			"if the kubelet rotated it (at %d MiB by default), use a longer interval", number-1, Limit>>20)
	case number > a.parts+1:
		return fmt.Errorf("part %d of the record is missing", a.parts+1)
	}
	a.parts++
	if sum, last := strings.CutPrefix(body, endPrefix); last {
		a.complete = sum == fmt.Sprintf("%x", sha256.Sum256(a.packed))
		if !a.complete {
			return errors.New("the record is damaged or cut off: its checksum does not match")
		}
		return nil
	}
	a.packed, err = base64.StdEncoding.AppendDecode(a.packed, []byte(body))
	if err != nil {
		return fmt.Errorf("part %d of the record is damaged or cut off: %w", number, err)
	}
	if len(a.packed) > maxPackedBytes {
		return fmt.Errorf("the packed record is over %d MiB", maxPackedBytes>>20)
	}
	return nil
}

func decompress(packed []byte, dir string) error {
	r, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, record.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(r, maxRecordBytes+1))
	if n > maxRecordBytes {
		err = fmt.Errorf("it is over %d GiB", maxRecordBytes>>30)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("unpack the record: %w", errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}
