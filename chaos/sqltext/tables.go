package sqltext

import (
	"bytes"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

var healthCheckWords = bytes.Split([]byte(usage.HealthCheckWords), []byte("|"))

// A tableKind is what a table's name says of it. A later one is better evidence of work.
type tableKind uint8

const (
	noTable tableKind = iota
	systemTable
	healthCheckTable
	healthNamedTable // such as health_products, which may hold either
	dataTable
)

func kindOfTable(name []byte, dialect Dialect) tableKind {
	switch string(name) {
	case "dual":
		return noTable
	case "information_schema", "performance_schema", "mysql", "sys":
		return systemTable
	}
	if dialect == PostgreSQL && bytes.HasPrefix(name, []byte("pg_")) {
		return systemTable
	}
	for _, word := range healthCheckWords {
		_, after, found := bytes.Cut(name, word)
		isCheck := len(name) == len(word) || bytes.HasPrefix(bytes.TrimPrefix(after, []byte("_")), []byte("check"))
		switch {
		case found && isCheck:
			return healthCheckTable
		case found:
			return healthNamedTable
		}
	}
	return dataTable
}
