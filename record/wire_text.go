package record

import "slices"

// WithText returns a copy in which each pattern, key and statement has been passed through replace.
func (w Wire) WithText(replace func(string) string) Wire {
	if w.Cache != nil {
		cache := *w.Cache
		cache.Patterns, cache.HotKeys = slices.Clone(cache.Patterns), slices.Clone(cache.HotKeys)
		for i, p := range cache.Patterns {
			cache.Patterns[i].Pattern = replace(p.Pattern)
		}
		for i, k := range cache.HotKeys {
			cache.HotKeys[i].Pattern, cache.HotKeys[i].Key = replace(k.Pattern), replace(k.Key)
		}
		w.Cache = &cache
	}
	if w.Database != nil {
		database := *w.Database
		database.Statements = slices.Clone(database.Statements)
		for i, s := range database.Statements {
			database.Statements[i].Text = replace(s.Text)
		}
		w.Database = &database
	}
	return w
}
