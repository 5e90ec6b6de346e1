package external

import (
	"crypto/rand"
	"strings"
)

const (
	// tagPattern matches a Tag. Versions that stored no lease had shorter ones.
	tagPattern       = `[a-z2-7]{10}`
	legacyTagPattern = `[a-z2-7]{8}`

	keyNamespace   = "cachedrill:"
	tableNamespace = "cachedrill_products_"
)

// A Tag keeps one command's keys and tables apart from all others on a server.
type Tag string

// NewTag returns a random Tag.
func NewTag() Tag { return Tag(strings.ToLower(rand.Text()[:10])) }

// KeyPrefix starts the name of each of the tag's keys.
func (t Tag) KeyPrefix() string { return keyNamespace + string(t) + ":" }

// Table is the tag's table of products. Its other tables add a suffix.
func (t Tag) Table() string { return tableNamespace + string(t) }
