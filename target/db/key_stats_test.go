package db

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func TestKeyStatsTellAStampedeFromManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const absent = 1 << 32
		var counts counter.Set
		keys := newKeyStats(&counts)
		ask := func(id func(n catalog.ID) catalog.ID, distinct, hottest int64) {
			t.Helper()
			before := counts.Read()
			for n := range catalog.ID(1500) {
				keys.observe(id(n))
				time.Sleep(time.Millisecond)
			}
			after := counts.Read()
			d, h := after[record.DBDistinct]-before[record.DBDistinct], after[record.DBHottest]-before[record.DBHottest]
			if d != distinct || h != hottest {
				t.Errorf("%d distinct and %d on the hottest, want %d and %d", d, h, distinct, hottest)
			}
		}
		ask(func(catalog.ID) catalog.ID { return 1 }, 1, 1500)
		ask(func(n catalog.ID) catalog.ID { return absent + n }, 1500, 0)
		ask(func(n catalog.ID) catalog.ID { return 1 + n%2*(100+n) }, 751, 750)
	})
}
