package memdb

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

var errUnknownStatement = errors.New("this stand-in knows only the shop's statements")

// A session is one client's connection.
type session struct {
	backend  *pgproto3.Backend
	tables   *tables
	types    *pgtype.Map
	prepared map[string]statement
	portal   portal // only the unnamed one, which is all that pgx uses
	// failed says that a message of the extended protocol was refused, so that the rest are skipped until Sync.
	failed bool
}

// A portal is a statement with its parameter, ready to run.
type portal struct {
	statement
	id      int64
	formats []int16 // of the result's columns
}

// serve answers a client until it leaves.
func serve(conn net.Conn, tables *tables) {
	s := &session{
		backend:  pgproto3.NewBackend(conn, conn),
		tables:   tables,
		types:    pgtype.NewMap(),
		prepared: map[string]statement{},
	}
	if !s.logIn(conn) {
		return
	}
	for {
		// Each turn ends with ReadyForQuery, and is sent in one piece.
		s.backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		if s.backend.Flush() != nil || !s.serveTurn() {
			return
		}
	}
}

// logIn returns false if the client has left, or came only to cancel a query.
func (s *session) logIn(conn net.Conn) bool {
	for {
		message, err := s.backend.ReceiveStartupMessage()
		if err != nil {
			return false
		}
		switch message.(type) {
		case *pgproto3.SSLRequest, *pgproto3.GSSEncRequest:
			_, _ = conn.Write([]byte("N")) // if this fails, so does the next read
		case *pgproto3.StartupMessage:
			s.backend.Send(&pgproto3.AuthenticationOk{})
			s.backend.Send(&pgproto3.BackendKeyData{SecretKey: make([]byte, 4)})
			return true
		default:
			return false
		}
	}
}

// serveTurn answers one simple query, or the messages up to a Sync. It returns false if the client has left.
func (s *session) serveTurn() bool {
	s.failed = false
	for {
		message, err := s.backend.Receive()
		if err != nil {
			return false
		}
		switch message := message.(type) {
		case *pgproto3.Terminate:
			return false
		case *pgproto3.Sync:
			return true
		case *pgproto3.Query:
			s.report(s.simpleQuery(message.String))
			return true
		default:
			if !s.failed {
				s.report(s.extendedQuery(message))
			}
		}
	}
}

// report tells the client of an error, if there is one.
func (s *session) report(err error) {
	if err == nil {
		return
	}
	const featureNotSupported = "0A000"
	s.backend.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: featureNotSupported, Message: err.Error()})
	s.failed = true
}

func (s *session) simpleQuery(text string) error {
	if text == "" || strings.HasPrefix(text, "--") { // pgx's ping is a comment
		s.backend.Send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	found, ok := statements[text]
	if !ok || found.takesID {
		return errUnknownStatement
	}
	query := portal{statement: found}
	s.describe(query)
	return s.execute(query)
}

func (s *session) extendedQuery(message pgproto3.FrontendMessage) error {
	switch message := message.(type) {
	case *pgproto3.Parse:
		return s.parse(message)
	case *pgproto3.Bind:
		return s.bind(message)
	case *pgproto3.Describe:
		if message.ObjectType == 'S' {
			return s.describeStatement(message.Name)
		}
		s.describe(s.portal)
		return nil
	case *pgproto3.Execute:
		return s.execute(s.portal)
	case *pgproto3.Close:
		delete(s.prepared, message.Name)
		s.backend.Send(&pgproto3.CloseComplete{})
		return nil
	default:
		return fmt.Errorf("this stand-in does not know the message %T", message)
	}
}

func (s *session) parse(message *pgproto3.Parse) error {
	found, ok := statements[message.Query]
	if !ok {
		return errUnknownStatement
	}
	s.prepared[message.Name] = found
	s.backend.Send(&pgproto3.ParseComplete{})
	return nil
}

func (s *session) bind(message *pgproto3.Bind) error {
	found, ok := s.prepared[message.PreparedStatement]
	if !ok {
		return errUnknownStatement
	}
	s.portal = portal{statement: found, formats: message.ResultFormatCodes}
	if found.takesID {
		if len(message.Parameters) != 1 {
			return errors.New("the statement takes one parameter")
		}
		err := s.types.Scan(pgtype.Int8OID, format(message.ParameterFormatCodes, 0), message.Parameters[0], &s.portal.id)
		if err != nil {
			return err
		}
	}
	s.backend.Send(&pgproto3.BindComplete{})
	return nil
}

func (s *session) describeStatement(name string) error {
	found, ok := s.prepared[name]
	if !ok {
		return errUnknownStatement
	}
	var parameters pgproto3.ParameterDescription
	if found.takesID {
		parameters.ParameterOIDs = []uint32{pgtype.Int8OID}
	}
	s.backend.Send(&parameters)
	s.describe(portal{statement: found})
	return nil
}

func (s *session) describe(query portal) {
	var description pgproto3.RowDescription
	for i, column := range query.columns {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{
			Name: []byte(column.name), DataTypeOID: column.oid, Format: format(query.formats, i),
		})
	}
	s.backend.Send(&description)
}

func (s *session) execute(query portal) error {
	if query.run == nil {
		return errors.New("no statement is bound")
	}
	time.Sleep(queryTime)
	s.tables.queries.Add(1)
	rows := query.run(s.tables, query.id)
	for _, values := range rows {
		var encoded pgproto3.DataRow
		for i, value := range values {
			field, err := s.types.Encode(query.columns[i].oid, format(query.formats, i), value, nil)
			if err != nil {
				return err
			}
			encoded.Values = append(encoded.Values, field)
		}
		s.backend.Send(&encoded)
	}
	s.backend.Send(&pgproto3.CommandComplete{CommandTag: fmt.Appendf(nil, "%s %d", query.command, len(rows))})
	return nil
}

// format says whether the i-th value is text or binary. No code means text, and a single one holds for all.
func format(codes []int16, i int) int16 {
	if len(codes) == 0 {
		return pgtype.TextFormatCode
	}
	return codes[min(i, len(codes)-1)]
}
