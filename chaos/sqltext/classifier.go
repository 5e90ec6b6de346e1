package sqltext

import (
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

// A position says what the last token makes of the next.
type position uint8

const (
	anywhere      position = iota
	beforeTable            // after FROM, JOIN and the like
	afterTable             // which was a schema if a dot follows
	afterFunction          // after a name that is a function of the service's own if a bracket follows
	afterIn
	afterIs // or NOT, where NULL is syntax and not a value
	afterOpening
	afterClosing
)

// A classifier decides from a statement's tokens what it does.
type classifier struct {
	dialect      Dialect
	verb         verb
	tokens       int
	placeholders int
	depth        int // of brackets
	last         position
	// selects has a bit for each depth at which FROM names a table, as it does not in EXTRACT(year FROM now()).
	selects uint64
	// inFrom has one for each depth at which a comma comes before a table.
	inFrom uint64

	table         tableKind // the most telling so far
	latestTable   tableKind // not yet part of table, since it may turn out to be a schema
	callsFunction bool
	changesRows   bool
	hasSettings   bool // it starts with MariaDB's SET STATEMENT ... FOR
	isCompound    bool // it has a body of statements, whose semicolons do not end it
}

func (c *classifier) canEnd() bool { return c.depth == 0 && !c.isCompound }

// showsAll reports whether the statement is a query on data, whose names and symbols may be shown.
func (c *classifier) showsAll() bool { return c.verb == verbNone || c.verb >= verbSelect }

func (c *classifier) showsWord(word []byte) bool {
	return c.showsAll() || leadingKeywords[string(word)]
}

// endsSettings reports whether the statement proper starts after a word.
func (c *classifier) endsSettings(word []byte) bool { return c.hasSettings && string(word) == "for" }

// isConstant reports whether a word is a literal. Words here and below are in lower case.
func (c *classifier) isConstant(word []byte) bool {
	return c.last != afterIs && (string(word) == "null" || string(word) == "true" || string(word) == "false")
}

func (c *classifier) word(word []byte) {
	if c.last == beforeTable && unreservedKeywords[string(word)] {
		c.name(word)
		return
	}
	isFirst := c.verb == verbNone
	if isFirst {
		c.verb = max(verbs[string(word)], verbOther)
	}
	next := anywhere
	switch string(word) {
	case "select":
		c.selects |= 1 << c.depth
		c.inFrom &^= 1 << c.depth
	case "where", "group", "order", "limit", "window", "returning":
		c.inFrom &^= 1 << c.depth
	case "statement":
		c.hasSettings = c.hasSettings || c.verb == verbUpkeep && c.tokens == 1
		c.name(word)
		return
	case "from":
		if c.depth == 0 || c.selects&(1<<c.depth) != 0 {
			c.inFrom |= 1 << c.depth
			next = beforeTable
		}
	case "into":
		if c.verb != verbSelect {
			next = beforeTable
		}
	case "join", "table", "copy":
		next = beforeTable
	case "insert", "update", "delete", "merge":
		// In WITH, a statement starts beside a bracket. FOR UPDATE does not.
		if isFirst || c.verb == verbWith && (c.last == afterOpening || c.last == afterClosing) {
			c.changesRows = true
			c.selects |= 1 << c.depth
			next = beforeTable
		}
	case "lateral", "only":
		next = c.last
	case "in":
		next = afterIn
	case "is", "not":
		next = afterIs
	case "begin", "atomic":
		c.isCompound = c.isCompound || !isFirst && c.verb == verbOther
	default:
		if !isFirst {
			c.name(word)
			return
		}
	}
	if c.verb == verbCopy && c.depth == 0 && string(word) == "from" {
		c.changesRows, next = true, anywhere
	}
	c.advance(next)
}

// name takes a word that is no keyword of interest, or one in quotes.
func (c *classifier) name(name []byte) {
	c.verb = max(c.verb, verbOther)
	switch {
	case c.last == beforeTable:
		if c.latestTable != systemTable { // whatever is in a system schema
			c.latestTable = kindOfTable(name, c.dialect)
		}
		c.advance(afterTable)
	case c.table == noTable && c.verb >= verbSelect && !isBuiltIn(name):
		c.advance(afterFunction)
	default:
		c.advance(anywhere)
	}
}

func (c *classifier) value() {
	c.verb = max(c.verb, verbOther)
	if c.last == beforeTable && c.verb != verbCopy { // a name in double quotes, under MySQL's ANSI_QUOTES
		c.latestTable = dataTable
	}
	c.advance(anywhere)
}

func (c *classifier) symbol(symbol byte) {
	switch {
	case symbol == '.' && c.last == afterTable:
		c.last = beforeTable
	case symbol == ',' && c.inFrom&(1<<c.depth) != 0:
		c.advance(beforeTable)
	case symbol == '(':
		c.callsFunction = c.callsFunction || c.last == afterFunction
		c.depth++
		c.selects &^= 1 << c.depth
		c.inFrom &^= 1 << c.depth
		if c.last == beforeTable { // FROM (a JOIN b), or a subquery
			c.advance(beforeTable)
		} else {
			c.advance(afterOpening)
		}
	case symbol == ')':
		c.depth = max(c.depth-1, 0)
		c.advance(afterClosing)
	default:
		c.advance(anywhere)
	}
}

func (c *classifier) advance(next position) {
	c.tokens++
	c.last = next
	if next != afterTable {
		c.table, c.latestTable = max(c.table, c.latestTable), noTable
	}
}

// result errs toward a read, since a query that is not counted could let a drill pass.
func (c *classifier) result() (record.StatementKind, usage.Purpose) {
	kind := record.ReadStatement
	if c.changesRows || c.verb == verbWrite {
		kind = record.WriteStatement
	}
	table := max(c.table, c.latestTable)
	switch {
	case c.verb == verbUpkeep:
		return record.OtherStatement, usage.Upkeep
	case c.verb <= verbOther:
		return record.OtherStatement, usage.Uncertain
	case c.verb == verbCall, table == dataTable:
		return kind, usage.Work
	case table == healthCheckTable:
		return record.OtherStatement, usage.Uncertain
	case table == healthNamedTable, c.verb == verbExecute, kind == record.WriteStatement,
		table == noTable && c.callsFunction:
		return kind, usage.Uncertain
	}
	return record.OtherStatement, usage.Upkeep
}
