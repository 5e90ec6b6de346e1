// Package sqltext turns SQL into normalised statements, which hold no literal and no comment.
//
// It reads a query in pieces and keeps a bounded part of it, so a statement may be of any size.
// Four rules keep people's data out of a Statement's text:
//
//  1. Every string, number and parameter becomes "?", and comments are dropped.
//  2. Where the end of a string or comment depends on a server's settings, as it does after \',
//     the text stops. So a wrong guess at those settings cannot show a string as if it were SQL.
//  3. Of a statement that is not a query on data, such as SET or CREATE USER, only the leading
//     keywords are kept. These take values without quotes, and names with a counter in them.
//  4. A quote that a service failed to escape turns data into SQL, which no lexer can tell. Such a
//     statement is nearly always refused, so package sqlstats shows only those that have succeeded.
package sqltext

import (
	"unique"

	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

// A Dialect is a server's rules for quotes and comments. Its value is the protocol's name.
type Dialect string

// The dialects. MySQL covers MariaDB.
const (
	MySQL      Dialect = "MySQL"
	PostgreSQL Dialect = "PostgreSQL"
)

// A Statement is what is kept of one SQL statement.
type Statement struct {
	// Text is normalised. It is interned, since each connection of a pool prepares the same statements.
	Text    unique.Handle[string]
	Kind    record.StatementKind
	Purpose usage.Purpose
	// Hash is of the statement as it was sent, with its literals and without its comments.
	Hash uint64
	// Placeholders counts the question marks that stand for parameters.
	Placeholders int
	// IsCall says that it calls a procedure, which may return several results.
	IsCall bool
}

// Unknown stands for a prepared statement whose text was not seen. Like SQL's EXECUTE, it is taken for a read.
var Unknown = Statement{Text: unique.Make("EXECUTE ..."), Kind: record.ReadStatement, Purpose: usage.Uncertain}

// Empty stands for a query with no statement in it, which some drivers send as a ping.
var Empty = Statement{Text: unique.Make("(ping)"), Kind: record.OtherStatement, Purpose: usage.Upkeep}
