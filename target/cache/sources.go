package cache

import "embed"

// Sources holds the files that an audit points to as fixes, so that its report needs no network to show them.
//
//go:embed singleflight.go mutex.go null_cache.go bloom.go ttl_jitter.go breaker.go fallback.go local_cache.go
//go:embed redis_batch.go db_limit.go db_concurrency.go warmup.go invalidation.go path.go
var Sources embed.FS
