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

// postgresCatalogues holds the word after pg_ in the names of PostgreSQL's own tables, views and functions
// that stand for a table. The prefix alone is not enough: Rails's pg_search_documents holds data.
var postgresCatalogues = setOf(`
	aggregate am amop amproc attrdef attribute auth authid available backend cast catalog class collation config
	constraint conversion cursors database db default depend description enum event extension file foreign group hba
	ident index indexes inherits init language largeobject locks matviews namespace opclass operator opfamily
	parameter partitioned policies policy prepared proc publication range replication rewrite roles rules seclabel
	seclabels sequence sequences settings shadow shdepend shdescription shmem shseclabel stat statio statistic stats
	subscription tables tablespace timezone transform trigger ts type user views
	current get is last show sleep`)

var mysqlSystemSchemas = setOf("mysql performance_schema sys")

// isSystemName reports whether a table or a schema is the server's own.
func isSystemName(name []byte, dialect Dialect) bool {
	switch {
	case string(name) == "information_schema":
		return true
	case dialect == MySQL:
		return mysqlSystemSchemas[string(name)]
	}
	rest, hasPrefix := bytes.CutPrefix(name, []byte("pg_"))
	firstWord, _, _ := bytes.Cut(rest, []byte("_"))
	return hasPrefix && postgresCatalogues[string(firstWord)]
}

func kindOfTable(name []byte, dialect Dialect) tableKind {
	if string(name) == "dual" {
		return noTable
	}
	if isSystemName(name, dialect) {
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
