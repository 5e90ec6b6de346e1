package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

// writeTrace writes text to a file and points the source at it.
func writeTrace(t testing.TB, source Source, text string) Source {
	t.Helper()
	if source.File == "" {
		source.File = "trace"
	}
	source.File = filepath.Join(t.TempDir(), source.File)
	if err := os.WriteFile(source.File, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return source
}

func readAll(source Source) ([]Entry, *Reader, error) {
	r, err := Open(source)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	var entries []Entry
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries, r, nil
		} else if err != nil {
			return entries, r, err
		}
		entries = append(entries, e)
	}
}

// show writes entries as [METHOD:]key[@time][!], the mark standing for a write.
func show(entries []Entry, timed bool) string {
	var words []string
	for _, e := range entries {
		word := e.Key
		if e.Method != "" {
			word = e.Method + ":" + word
		}
		if timed {
			word += "@" + e.At.String()
		}
		if e.Write {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func accessLine(clock, request string) string {
	return fmt.Sprintf(`192.0.2.1 - - [03/Mar/2024:%s] "%s" 200 17 "-" "a, b [c] \"d\""`+"\n", clock, request)
}

const monitorLog = `OK
1700000000.000100 [0 127.0.0.1:50000] "AUTH" "(redacted)"
1700000000.250000 [0 [::1]:50000] "get" "a\"b\\"
1700000000.500000 [0 lua] "MGET" "c" "\xe4\xb8\x87"
1700000000.750000 [2 unix:/run/redis.sock] "MSET" "d" "x\" \"y" "e" "z"
1700000001.000000 [0 127.0.0.1:50000] "HGet" "f" "field"
`

const twitterLog = "0,a,1,10,7,get,0\n0,b,c,3,10,7,gets,0\n1,d,1,10,7,set,60\n1,a,1,10,7,get,0\n"

var examples = []struct {
	name    string
	source  Source
	text    string
	format  string
	want    string
	skipped string
}{
	{name: "keys", text: "a\n\n  b \na", format: Keys, want: "a b a"},
	{name: "keys with commas", source: Source{Format: Keys}, text: "a,1\nb,2\n", format: Keys, want: "a,1 b,2"},
	{name: "binary key", text: "a\nb\x00\nc\n", format: Keys, want: "a c", skipped: "1 line 2: the key holds a control"},
	{
		name: "usual headings", text: "Timestamp,Op,Key\n1.5,get,a\n2,SET,b\n2.25,read,c\n",
		format: CSV, want: "a@0s c@750ms",
	},
	{
		name: "column by name", source: Source{Column: "product id"},
		text: "n;Product_ID\n1;a,b\n2;\"c;d\"\n", format: CSV, want: "a,b c;d",
	},
	{
		name: "column by number, header", source: Source{Column: "2"},
		text: "n\tthing\n1\ta\n2\tb\n", format: CSV, want: "a b",
	},
	{name: "column by number, no header", source: Source{Column: "3"}, text: "1\t\ta\n2\t\tb\n", format: CSV, want: "a b"},
	{
		name: "hexadecimal keys are no header", source: Source{Column: "1"},
		text: "a7,x\n1f,x\n2e,x\nbe,x\n", format: CSV, want: "a7 1f 2e be",
	},
	{
		name: "unclear header denied", source: Source{Column: "1", Header: new(false)},
		text: "af,x\n1f,x\nbe,x\n", format: CSV, want: "af 1f be",
	},
	{
		name: "separator stated", source: Source{Column: "2", Separator: "semicolon"},
		text: "0,5;a\n0,75;b\n", format: CSV, want: "a b",
	},
	{
		name: "other separator stated", source: Source{Column: "2", Separator: "comma"},
		text: "0,5;a\n0,75;b\n", format: CSV, want: "5;a 75;b",
	},
	{
		name: "separator told by the header", text: "Export, May\nBy me, today\ntime;key\n0,5;a\n0,75;b\n",
		format: CSV, want: "a@0s b@250ms",
	},
	{
		name: "title that splits as the rows do", text: "Export, May\ntime;key\n0,5;a\n0,75;b\n",
		format: CSV, want: "a@0s b@250ms",
	},
	{
		name: "rows narrower than the header", source: Source{File: "t.csv"}, text: "key;note\na;x\nb\nc\nd\n",
		format: CSV, want: "a b c d",
	},
	{name: "header stated", source: Source{Column: "1", Header: new(true)}, text: "x,y\na,b\n", format: CSV, want: "a"},
	{
		name: "header denied", source: Source{Column: "1", Header: new(false)},
		text: "key,y\na,b\n", format: CSV, want: "key a",
	},
	{name: "one column", source: Source{File: "t.CSV"}, text: "sku\na\nb\n", format: CSV, want: "a b"},
	{name: "title and empty rows", text: "Export,,\n,,\nn,key,x\n1,a,\n,,\nn,key,x\n2,b,\n", format: CSV, want: "a b"},
	{
		name: "line break in a cell", text: "key,note\na,\"x\ny\"\nb,z\n,z\n",
		format: CSV, want: "a b", skipped: "1 line 5: the key is empty",
	},
	{
		name: "unclosed quote", text: "key,note\na,x\nb,y\nc,\"x\nd,y\n",
		format: CSV, want: "a b", skipped: "2 line 4: a quote",
	},
	{
		name: "unquoted separator", text: "note,key\nx,a\nx,y,b\nx,c\n",
		format: CSV, want: "a c", skipped: "1 line 3: more columns",
	},
	{
		name: "dates", text: "time,key\n2024-03-03T10:00:01.5+01:00,b\n2024-03-03 09:00:00,a\n03/04/2024,c\n",
		format: CSV, want: "a@0s b@1.5s", skipped: "1 line 4: the time",
	},
	{name: "Unix milliseconds", text: "ts,key\n1700000000000,a\n1700000000020,b\n", format: CSV, want: "a@0s b@20ms"},
	{
		name: "Unix nanoseconds", text: "ts,key\n1700000000000000001,a\n1700000000000000002,b\n",
		format: CSV, want: "a@0s b@1ns",
	},
	{name: "unit in the heading", text: "Time (ms),key\n0,a\n20,b\n", format: CSV, want: "a@0s b@20ms"},
	{
		name: "unit stated", source: Source{Column: "2", TimeColumn: "1", TimeUnit: "us"},
		text: "0,a\n20,b\n", format: CSV, want: "a@0s b@20µs",
	},
	{name: "decimal comma", text: "time;key\n0,5;a\n0,75;b\n", format: CSV, want: "a@0s b@250ms"},
	{name: "writes with no header", source: Source{Column: "1"}, text: "a,get\nb,set\nc,get\n", format: CSV, want: "a c"},
	{name: "twitter", text: twitterLog, format: Twitter, want: "a@0s b,c@500ms a@1s"},
	{
		name: "twitter with writes", source: Source{Writes: true},
		text: twitterLog, format: Twitter, want: "a@0s b,c@500ms d@1s! a@1.5s",
	},
	{name: "monitor", text: monitorLog, format: Monitor, want: `a"b\@0s c@250ms 万@250ms f@750ms`},
	{
		name: "monitor with writes", source: Source{Writes: true},
		text: monitorLog, format: Monitor, want: `a"b\@0s c@250ms 万@250ms d@500ms! e@500ms! f@750ms`,
	},
	{
		name: "monitor cut short", text: "1.0 [0 lua] \"GET\" \"a\"\n2.0 [0 lua] \"MGET\" \"b\" \"c",
		format: Monitor, want: "a@0s", skipped: "1 line 2: the command's key",
	},
	{
		name: "access log", format: Access,
		text: accessLine("10:00:07 +0000", "GET /c?q=1 HTTP/1.1") + accessLine("11:00:05 +0100", "HEAD /a HTTP/2.0") +
			accessLine("10:00:05 +0000", "POST /w HTTP/1.1") + accessLine("10:00:05 +0000", "-") +
			accessLine("10:00:05 +0000", "OPTIONS * HTTP/1.0") + accessLine("10:00:05 +0000", "GET /b"),
		want: "HEAD:/a@0s GET:/b@500ms GET:/c?q=1@2s", skipped: "1 line 4: the request is not",
	},
	{
		name: "targets stay paths", format: Access,
		text: accessLine("10:00:00 +0000", "GET http://example.com/a HTTP/1.1") +
			accessLine("10:00:01 +0000", `GET /\xE4 \"\r\n HTTP/1.1`) +
			accessLine("10:00:02 +0000", "GET @example.com/ HTTP/1.1"),
		want: `GET:/a@0s GET:/%E4%20"%0D%0A@1s`, skipped: "1 line 3: the request is not",
	},
	{
		name: "mostly damaged log", text: "x\ny\n" + accessLine("10:00:00 +0000", "GET / HTTP/1.1"),
		format: Access, want: "GET:/@0s", skipped: "2 line 1: no [time]",
	},
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return string(w.EncodeAll([]byte(text), nil))
}

func TestEveryFormatHoweverSaved(t *testing.T) {
	ways := map[string]func(string) string{
		"plain": func(s string) string { return s },
		"CRLF":  func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":    func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":   func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"gzip in two members": func(s string) string { return gzipped(s[:3]) + gzipped(s[3:]) },
		"zstd":                zstded,
	}
	for _, example := range examples {
		for way, save := range ways {
			t.Run(example.name+"/"+way, func(t *testing.T) {
				entries, r, err := readAll(writeTrace(t, example.source, save(example.text)))
				if err != nil {
					t.Fatal(err)
				}
				if got := show(entries, r.Timed()); got != example.want || r.Format() != example.format {
					t.Errorf("got %s: %s\nwant %s: %s", r.Format(), got, example.format, example.want)
				}
				n, first := r.Skipped()
				got := fmt.Sprint(n, " ", first)
				if !strings.HasPrefix(got, example.skipped) || (n == 0) != (example.skipped == "") {
					t.Errorf("skipped %s, want %s", got, example.skipped)
				}
			})
		}
	}
}

func TestRefusals(t *testing.T) {
	var many strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&many, i*7919)
	}
	half := func(s string) string { return s[:len(s)/2] }
	for _, c := range []struct {
		source     Source
		text, want string
	}{
		{Source{}, "", "holds no requests"},
		{Source{}, "n,key\n", "holds no requests"},
		{Source{}, "a,b\n1,2\n", `set column to the one that holds the key`},
		{Source{Column: "kye"}, "n,key\n1,2\n", `column "kye" is not there: the columns are ["n" "key"]`},
		{Source{Column: "key"}, "1,a\n2,b\n", "2 columns and no header"},
		{Source{Column: "2"}, "0,5;a\n0,75;b\n", "set separator to comma or semicolon"},
		{Source{Column: "2"}, "Export, May\n0,5;a\n0,75;b\n", "set separator to comma or semicolon"},
		{Source{Column: "1"}, "\naf,x\n1f,x\nbe,x\n", "line 2 could be a header or data; set header to true or false"},
		{Source{File: "t.csv"}, "article\nA-1\nB-2\n", "line 1 could be a header or data"},
		{Source{Separator: "pipe"}, "a|b\n", `separator "pipe" is not one of`},
		{Source{Separator: "tab", Format: Keys}, "a\n", "for format csv"},
		{Source{Column: "0"}, "1,a\n", "numbered 1 to 2"},
		{Source{Column: "key"}, "key,key\n1,2\n", "could be column 1 or 2"},
		{Source{Column: "1", Format: Access}, "a\n", "for format csv"},
		{Source{Format: "xml"}, "a\n", `"xml" is not one of`},
		{Source{Format: Monitor}, "a\n", "as format monitor: line 1"},
		{Source{}, "0,a,1,1,1,set,0\n", "only 1 writes"},
		{Source{}, `{"key":"a","n":1}`, "JSON"},
		{Source{}, "1700000000 GET a\n", "set format to keys"},
		{Source{}, "\x01\x00\x00\x00\x02\x00", "not UTF-8 text"},
		{Source{}, half(gzipped(many.String())), "cut short"},
		{Source{}, half(zstded(many.String())), "cut short"},
	} {
		if _, _, err := readAll(writeTrace(t, c.source, c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestOverlongLinesCostOnlyThemselves(t *testing.T) {
	text := "a\n" + strings.Repeat("x", 3*maxLineBytes) + "\nb\n" + strings.Repeat("x", maxKeyBytes+1) + "\nc\n"
	entries, r, err := readAll(writeTrace(t, Source{}, text))
	if err != nil {
		t.Fatal(err)
	}
	if n, first := r.Skipped(); show(entries, false) != "a b c" || n != 2 || first != "line 2: longer than 1 MiB" {
		t.Errorf("got %d entries, skipped %d: %s", len(entries), n, first)
	}
}

func FuzzReader(f *testing.F) {
	for _, example := range examples {
		f.Add(example.text, example.source.Column, example.source.Writes)
	}
	f.Add(gzipped(twitterLog), "", true)
	f.Add(zstded(monitorLog), "", true)
	f.Fuzz(func(t *testing.T, text, column string, writes bool) {
		entries, r, _ := readAll(writeTrace(t, Source{Column: column, Writes: writes}, text))
		sorted := slices.IsSortedFunc(entries, func(a, b Entry) int { return int(a.At - b.At) })
		if !sorted || len(entries) > 0 && entries[0].At != 0 {
			t.Errorf("times do not rise from 0: %v", entries)
		}
		for _, e := range entries {
			if e.Key == "" || len(e.Key) > maxKeyBytes || e.Write && !writes {
				t.Errorf("unfit to replay: %+v", e)
			}
			if r.Paths() && (e.Key[0] != '/' || strings.ContainsAny(e.Key, " \r\n\x00")) {
				t.Errorf("%q is unfit for a request line", e.Key)
			}
		}
	})
}

func FuzzMonitorKeepsAnyKey(f *testing.F) {
	f.Add([]byte("a\"] \"\\x41\n\xff"))
	f.Fuzz(func(t *testing.T, key []byte) {
		var quoted []byte
		for _, c := range key {
			switch {
			case c == '"' || c == '\\':
				quoted = append(quoted, '\\', c)
			case c < ' ' || c > '~':
				quoted = fmt.Appendf(quoted, `\x%02x`, c)
			default:
				quoted = append(quoted, c)
			}
		}
		var r row
		err := monitorParser()(fmt.Appendf(nil, `1.5 [0 lua] "MGET" "%s" "z"`, quoted), &r)
		if err != nil || !slices.Equal(r.keys, []string{string(key), "z"}) {
			t.Errorf("got %q, %v", r.keys, err)
		}
	})
}

func TestUnescapeKeepsWhatIsNoEscape(t *testing.T) {
	for text, want := range map[string]string{
		`a\tb\x41\\x41`: "a\tbA\\x41", `\q\xzz\x4`: `\q\xzz\x4`, `a\`: `a\`,
	} {
		if got := unescape([]byte(text)); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}
