package audit

// findMaskedLocalCache notices a local cache in a service that looks something else up for each request, such as its
// settings. Its cached reads do use Redis, but not for the item, so a fault under them would prove nothing.
//
// It must follow the baseline's reads of new keys, which show whether an item has a Redis key of its own. It has none
// in a service that keeps all items under one key.
func (a *auditor) findMaskedLocalCache() {
	const leastKeys = 3 // with fewer, an item's own key cannot be told from a shared one
	b := &a.baseline
	if b.hasLocalCache || len(a.keys.warm) < leastKeys {
		return
	}
	reads, ownLookups := len(b.calm.answers), 0
	for _, lookups := range b.calm.countByKey(keyEvent.isLookup) {
		if isShared := shareOf(lookups, reads) >= 0.9; !isShared {
			ownLookups += lookups
		}
	}
	isOnNewItem := func(e keyEvent) bool { return e.isLookup() && b.isOnLostKey(e) }
	itemsHaveKeys := len(a.wire.since(b.calm.end()).countByKey(isOnNewItem)) >= leastKeys
	b.hasLocalCache = itemsHaveKeys && shareOf(ownLookups, reads) < 0.5
}
