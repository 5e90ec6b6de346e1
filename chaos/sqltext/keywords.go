package sqltext

import (
	"bytes"
	"strings"
)

// A verb is the class of a statement's first word. From verbSelect on, the statement is shown in full.
type verb uint8

const (
	verbNone    verb = iota // no word yet
	verbOther               // CREATE, FETCH and any word not listed
	verbUpkeep              // what drivers and pools send
	verbExecute             // runs a query that has a name, and so is taken for a read
	verbSelect
	verbWith
	verbCopy
	verbCall
	verbWrite
)

var verbs = map[string]verb{
	"select": verbSelect, "table": verbSelect, "values": verbSelect, "with": verbWith, "copy": verbCopy,
	"call": verbCall, "execute": verbExecute, "declare": verbExecute, "handler": verbExecute,
	"insert": verbWrite, "update": verbWrite, "delete": verbWrite, "replace": verbWrite, "merge": verbWrite,
	"load": verbWrite, "truncate": verbWrite,

	"begin": verbUpkeep, "start": verbUpkeep, "commit": verbUpkeep, "end": verbUpkeep, "rollback": verbUpkeep,
	"savepoint": verbUpkeep, "release": verbUpkeep, "set": verbUpkeep, "reset": verbUpkeep, "show": verbUpkeep,
	"use": verbUpkeep, "discard": verbUpkeep, "deallocate": verbUpkeep, "listen": verbUpkeep,
	"unlisten": verbUpkeep, "ping": verbUpkeep,
}

// leadingKeywords are all that is shown of a statement that is not a query on data.
var leadingKeywords = setOf(`
	abort alter analyze begin checkpoint close commit create deallocate declare discard do drop end execute explain
	fetch flush grant handler kill listen lock move notify optimize prepare refresh reindex release rename reset
	revoke rollback savepoint set show start unlisten unlock use vacuum xa
	all autocommit committed database function global index isolation level local materialized names only procedure
	read repeatable role schema serializable session status table tables temporary time to transaction trigger
	uncommitted user variables view warnings work write zone`)

// unreservedKeywords matter to the classifier, and may yet be the name of a table.
var unreservedKeywords = setOf("atomic begin copy merge window")

// builtIns may come before a bracket in a SELECT that reads no data.
var builtIns = setOf(`
	and as or exists cast coalesce concat convert convert_tz count extract if ifnull timediff timestampdiff
	connection_id current_database current_schema current_schemas current_setting current_timestamp current_user
	database found_rows last_insert_id lastval currval now row_count schema set_config sleep sysdate txid_current
	unix_timestamp user utc_timestamp version
	get_lock is_free_lock is_used_lock release_lock release_all_locks master_gtid_wait master_pos_wait`)

func isBuiltIn(name []byte) bool {
	return builtIns[string(name)] || bytes.HasPrefix(name, []byte("pg_"))
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
