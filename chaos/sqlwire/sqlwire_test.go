package sqlwire

import (
	"bytes"
	"encoding/binary"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

// A dialogue is what each side says in turn, the client first. A turn may be empty.
type dialogue []string

// packets frames MySQL's payloads, numbering them from first.
func packets(first byte, payloads ...string) (framed string) {
	for i, payload := range payloads {
		header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(first+byte(i))<<24)
		framed += string(header) + payload
	}
	return framed
}

func command(payload string) string    { return packets(0, payload) }
func answer(payloads ...string) string { return packets(1, payloads...) }

// MySQL's capabilities and packets, for what the driver in these tests or MariaDB never sends.
const (
	protocol41, ssl, deprecateEOF, optionalMetadata = 1 << 9, 1 << 11, 1 << 24, 1 << 25
	queryAttributes, cacheMetadata                  = 1 << 27, 1 << 36

	ok, okAndMore             = "\x00\x00\x00\x02\x00\x00\x00", "\x00\x00\x00\x0a\x00\x00\x00"
	okAsEOF                   = "\xfe\x00\x00\x02\x00\x00\x00"
	eof, eofAndMore, eofOpens = "\xfe\x00\x00\x02\x00", "\xfe\x00\x00\x0a\x00", "\xfe\x00\x00\x42\x00"
	column, emptyString       = "\x03def", "\x00"
	refusal                   = "\xff\x28\x04#42000" + token

	selectItem = "SELECT a FROM items WHERE id = ?"
	prepared   = "\x00\x07\x00\x00\x00\x01\x00\x01\x00\x00\x00\x00" // with ID 7, one column and one parameter
	execute    = "\x17\x07\x00\x00\x00\x00\x01\x00\x00\x00\x00"     // up to whether the types follow
)

func mysqlLogin(capabilities uint64, then ...string) dialogue {
	flags := string(binary.LittleEndian.AppendUint64(nil, capabilities|protocol41))
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	greeting := "\x0a8.4\x00" + zeros(13) + flags[:2] + zeros(3) + flags[2:4] + zeros(7) + flags[4:]
	login := flags[:4] + zeros(24) + flags[4:] + token
	return append(dialogue{"", packets(0, greeting), packets(1, login), packets(2, ok)}, then...)
}

func messages(all ...pgproto3.Message) string {
	var encoded []byte
	for _, message := range all {
		encoded = testenv.Must(message.Encode(encoded))
	}
	return string(encoded)
}

var (
	ready    = &pgproto3.ReadyForQuery{TxStatus: 'I'}
	oneRow   = messages(&pgproto3.DataRow{}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}, ready)
	getItems = messages(&pgproto3.Query{String: "SELECT * FROM items"})
)

func postgresLogin(then ...string) dialogue {
	return append(dialogue{
		messages(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32}),
		messages(&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{SecretKey: make([]byte, 32)}, ready),
	}, then...)
}

var dialogues = []struct {
	name       string
	talk       dialogue
	want       tally
	distinct   int64
	unreadable string
}{
	{name: "rows that look like an OK, between EOFs", want: tally{reads: 2, notFound: 1}, distinct: 1, talk: mysqlLogin(0,
		command("\x03TABLE a"), answer("\x01", column, eof, emptyString, eof),
		command("\x0e"), answer(ok),
		command("\x03TABLE a"), answer("\x01", column, eof, eof),
	)},
	{name: "query attributes", want: tally{reads: 2, notFound: 1}, distinct: 1, talk: mysqlLogin(
		queryAttributes|deprecateEOF,
		command("\x03\x00\x01TABLE a"), answer("\x01", column, "\x01a", okAsEOF),
		command("\x03\x03\x01\x02\x01\xfe\x00\x01a\xfe\x00\x01b\x03\x00\x01c\x06"+token+"1234TABLE a"),
		answer("\x01", column, okAsEOF),
	)},
	{
		name: "types that are sent once, and cached metadata", want: tally{reads: 3, notFound: 1}, distinct: 2,
		talk: mysqlLogin(cacheMetadata,
			command("\x16"+selectItem)+command("\x17\xff\xff\xff\xff"+execute[5:]+"\x01\x01\x00A"),
			answer(prepared, column, eof, column, eof)+answer("\x01\x01", column, eof, emptyString, eof),
			command(execute+"\x00A"), answer("\x01\x00", eof, emptyString, eof),
			command(execute+"\x00B"), answer("\x01\x00", eof, eof),
		),
	},
	{name: "optional metadata", want: tally{reads: 1}, distinct: 1, talk: mysqlLogin(optionalMetadata|deprecateEOF,
		command("\x16"+selectItem), answer(prepared+"\x00"),
		command(execute+"\x01\x01\x00A"), answer("\x01\x00", emptyString, okAsEOF),
	)},
	{name: "cursors", want: tally{reads: 2, notFound: 1}, distinct: 2, talk: mysqlLogin(0,
		command("\x16"+selectItem), answer(prepared, column, eof, column, eof),
		command(execute+"\x00A"), answer("\x01", column, eofOpens),
		command("\x1c\x07\x00\x00\x00"), answer(emptyString, eofOpens),
		command("\x1c\x07\x00\x00\x00"), answer(eof),
		command(execute+"\x00B"), answer("\x01", column, eofOpens),
		command("\x1c\x07\x00\x00\x00")+command("\x19\x07\x00\x00\x00"), answer(eof),
	)},
	{name: "a pipelined run of a statement that is refused", want: tally{errors: 1}, distinct: 1, talk: mysqlLogin(0,
		command("\x16"+selectItem)+command("\x17\xff\xff\xff\xff"+execute[5:]+"\x00A"), answer(refusal)+answer(refusal),
	)},
	{name: "a bulk run, with progress reports", want: tally{writes: 1}, talk: mysqlLogin(deprecateEOF,
		command("\x16DELETE FROM a WHERE b = ?"), answer(prepared, column, column),
		command("\xfa\x07\x00\x00\x00\x80\x00\x01\x00\x00A\x00B"), answer("\xff\xff\xff\x01\x01", ok),
	)},
	{name: "procedures", want: tally{reads: 2, notFound: 1, writes: 1}, distinct: 2, talk: mysqlLogin(0,
		command("\x03CALL a(); CALL b(); DELETE FROM c"),
		answer("\x01", column, eof, emptyString, eofAndMore, "\x01", column, eof, eofAndMore, okAndMore,
			"\x01", column, eof, eofAndMore, okAndMore, ok),
	)},
	{name: "a change of user and of plugin", want: tally{writes: 1}, talk: mysqlLogin(0,
		command("\x11"+token), answer("\xfecaching_sha2_password\x00"),
		packets(2, "\x03"+token), packets(3, "\x01\x03", ok),
		command("\x03DELETE FROM a"), answer(ok),
	)},
	{name: "a binary log", talk: mysqlLogin(0, command("\x12"), answer(ok, ok), command("\xef"), "")},
	{name: "a statement that is never prepared", want: tally{errors: 1}, talk: mysqlLogin(0, command("\x16"+selectItem))},
	{name: "MySQL with TLS", unreadable: "ssl-mode=DISABLED", talk: mysqlLogin(ssl)},
	{name: "an answer to nothing", unreadable: "cannot follow", talk: mysqlLogin(0, "", answer(ok))},

	{name: "encryption that is refused", want: tally{reads: 1}, distinct: 1, talk: append(
		dialogue{messages(&pgproto3.GSSEncRequest{}), "N", messages(&pgproto3.SSLRequest{}), "N"},
		postgresLogin(getItems, oneRow)...,
	)},
	{name: "replication", talk: postgresLogin(
		messages(&pgproto3.Query{String: "START_REPLICATION SLOT " + token}), messages(&pgproto3.CopyBothResponse{}),
		messages(&pgproto3.CopyData{Data: []byte(getItems)}), messages(&pgproto3.CopyData{Data: []byte(oneRow)}),
		messages(&pgproto3.CopyDone{}),
		messages(&pgproto3.CopyDone{}, &pgproto3.CommandComplete{}, &pgproto3.CommandComplete{}, ready),
	)},
	{name: "queries that are never answered", want: tally{errors: 2}, distinct: 1, talk: postgresLogin(
		getItems + messages(&pgproto3.Parse{Query: "TABLE a"}, &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{}),
	)},
	{name: "PostgreSQL with TLS", unreadable: "sslmode=disable", talk: dialogue{messages(&pgproto3.SSLRequest{}), "S"}},
	{name: "GSSAPI", unreadable: "gssencmode=disable", talk: dialogue{messages(&pgproto3.GSSEncRequest{}), "G"}},
	{name: "TLS from the first byte", unreadable: "sslmode=disable", talk: dialogue{"\x16\x03\x01\x02\x00\x01"}},
	{name: "another client", unreadable: "neither", talk: dialogue{"GET / HTTP/1.1\r\n", "HTTP/1.1 200 OK\r\n"}},
	{name: "another server", unreadable: "neither", talk: dialogue{"", "220 ready\r\n", "QUIT\r\n"}},
}

func startObserver() (proxy.Observer, *sqlstats.Stats) {
	stats := sqlstats.New()
	return ProxyConfig(stats, usage.NewTracker()).NewObserver(), stats
}

// play shows an observer a dialogue in chunks of at most size, and checks that it passes each on unchanged.
func (d dialogue) play(t testing.TB, observer proxy.Observer, size int) {
	for i, turn := range d {
		show := []func([]byte) []byte{observer.Request, observer.Reply}[i%2]
		var forwarded []byte
		for chunk := range slices.Chunk([]byte(turn), size) {
			forwarded = append(forwarded, show(chunk)...)
			clear(chunk) // it may not be kept
		}
		if string(forwarded) != turn {
			t.Fatalf("%q was passed on as %q", turn, forwarded)
		}
	}
}

func (d dialogue) observe(t *testing.T, size int) *sqlstats.Stats {
	observer, stats := startObserver()
	d.play(t, observer, size)
	observer.Close()
	return stats
}

func TestDialogues(t *testing.T) {
	for _, c := range dialogues {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int{1, 3, 1 << 20} {
				synctest.Test(t, func(t *testing.T) {
					stats := c.talk.observe(t, size)
					if c.unreadable == "" {
						watched{stats: stats}.check(t, c.want)
					}
					distinct, reason := stats.Counts()[record.DBDistinct], stats.Unreadable()
					if distinct != c.distinct || !strings.Contains(reason, c.unreadable) {
						t.Errorf("in chunks of %d, %d reads were distinct, and the traffic %q", size, distinct, reason)
					}
				})
			}
		})
	}
}

func FuzzAnySplitGivesTheSameCounts(f *testing.F) {
	const endOfTurn = "<turn>"
	for _, c := range dialogues {
		f.Add(strings.Join(c.talk, endOfTurn), uint8(1))
	}
	f.Fuzz(func(t *testing.T, turns string, size uint8) {
		synctest.Test(t, func(t *testing.T) { // in which the clock stands still
			talk := dialogue(strings.Split(turns, endOfTurn))
			whole, split := talk.observe(t, len(turns)+1), talk.observe(t, int(size)+1)
			counts := whole.Counts()
			if !maps.Equal(counts, split.Counts()) || whole.Unreadable() != split.Unreadable() {
				t.Errorf("got %v %q, and when split %v %q", counts, whole.Unreadable(), split.Counts(), split.Unreadable())
			}
			if whole.Unreadable() == "" && counts[record.DBSent] > counts[record.DBQueries]+counts[record.DBErrors] {
				t.Errorf("not every read has ended: %v", counts)
			}
		})
	})
}

func TestAHugeValueIsNotHeld(t *testing.T) {
	const megabytes, start = 40, "TABLE a '"
	filler := bytes.Repeat([]byte("x"), 1<<20)
	length := func(more int) string {
		return string(binary.BigEndian.AppendUint32(nil, uint32(4+more+megabytes*len(filler))))
	}
	observer, stats := startObserver()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	postgresLogin("Q"+length(len(start)+2)+start).play(t, observer, 100)
	for range megabytes {
		observer.Request(filler)
	}
	dialogue{"'\x00", "D" + length(0)}.play(t, observer, 100)
	for range megabytes {
		observer.Reply(filler)
	}
	observer.Reply([]byte(oneRow))
	runtime.ReadMemStats(&after)
	watched{stats: stats}.check(t, tally{reads: 1})
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("%d bytes were allocated", allocated)
	}
}

func BenchmarkQuery(b *testing.B) {
	const text = "SELECT /* Shop::load */ p.id, p.name, p.price, p.stock FROM products p WHERE p.id = 4711 LIMIT 1"
	row := strings.Repeat("x", 200)
	rows := func(n int) string {
		return answer(slices.Concat([]string{"\x01", column}, slices.Repeat([]string{row}, n), []string{okAsEOF})...)
	}
	mysqlStart := mysqlLogin(deprecateEOF, command("\x16"+selectItem), answer(prepared, column, column))
	postgresStart := postgresLogin(messages(&pgproto3.Parse{Query: text}), messages(&pgproto3.ParseComplete{}))
	bind := messages(&pgproto3.Bind{Parameters: [][]byte{{1}}}, &pgproto3.Execute{}, &pgproto3.Sync{})
	for _, c := range []struct {
		name           string
		start          dialogue
		request, reply string
	}{
		{"MySQL/text", mysqlStart, command("\x03" + text), rows(1)},
		{"MySQL/prepared", mysqlStart, command(execute + "\x00A"), rows(1)},
		{"MySQL/1000 rows", mysqlStart, command(execute + "\x00A"), rows(1000)},
		{"PostgreSQL/text", postgresStart, messages(&pgproto3.Query{String: text}), oneRow},
		{"PostgreSQL/prepared", postgresStart, bind, oneRow},
	} {
		b.Run(c.name, func(b *testing.B) {
			observer, stats := startObserver()
			c.start.play(b, observer, 1<<10)
			request, reply := []byte(c.request), []byte(c.reply)
			b.SetBytes(int64(len(request) + len(reply)))
			b.ReportAllocs()
			for b.Loop() {
				observer.Request(request)
				observer.Reply(reply)
			}
			if got := stats.Counts()[record.DBQueries]; got != int64(b.N) {
				b.Errorf("counted %d of %d queries", got, b.N)
			}
		})
	}
}
