NAME    ?= incident
ARGS    ?=
BUGS    ?= stampede,same_ttl,redis_silent,stale_fill
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
BIN     := bin/cachedrill
SHOP    := bin/buggy-shop
BUILD   := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/cachedrill/cachedrill/internal/runner.version=$(VERSION)'
# The race detector needs a C compiler; without one the tests run plain.
RACE    ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Property tests try the same cases each time; 0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: scenario scenarios audit build buggy-shop test lint bench bench-proxy ceiling replay soak validate overhead diagnosis diagnosis-wire audit-validate regress servers dist

scenario: build ## Run one scenario: make scenario NAME=hot-key
	@$(BIN) run $(NAME) $(ARGS)

scenarios: build ## Run every built-in scenario that the servers at hand allow
	@passed=; skipped=; failed=; for name in $$($(BIN) list | cut -d' ' -f1); do \
		$(BIN) run $$name $(ARGS); case $$? in \
			0) passed="$$passed $$name" ;; \
			2) skipped="$$skipped $$name" ;; \
			130) exit 130 ;; \
			*) failed="$$failed $$name" ;; \
		esac; \
	done; \
	[ -z "$$passed" ] || echo "Passed:$$passed"; \
	[ -z "$$skipped" ] || echo "Not run, for the reasons given above:$$skipped"; \
	[ -z "$$failed" ] || echo "Did not pass:$$failed"; \
	[ -n "$$passed" ] && [ -z "$$failed" ]

audit: build buggy-shop ## Audit an example with planted bugs: make audit BUGS=db_slow,cold_start, or none, or all
	@CACHEDRILL=$(BIN) SHOP=$(SHOP) examples/buggy-shop/audit.sh '$(or $(BUGS),none)' $(ARGS)

build:
	@$(BUILD) -o $(BIN) ./cmd/cachedrill

buggy-shop:
	@$(BUILD) -o $(SHOP) ./examples/buggy-shop

test:
	go test $(RACE) ./...
	cd internal/kubernetes/conformance && go test ./...

lint: bin/golangci-lint
	go vet ./...
	bin/golangci-lint run ./...
	cd internal/kubernetes/conformance && go vet ./... && ../../../bin/golangci-lint run ./...
	cd examples/go-cache && go vet ./... && ../../bin/golangci-lint run ./...

bin/golangci-lint:
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

bench: build bin/vegeta ## Compare the HTTP driver with wrk, hey, h2load and vegeta
	PATH="$(CURDIR)/bin:$$PATH:/usr/sbin" go run ./internal/verify bench -binary $(BIN) $(ARGS)

bench-proxy: ## Compare the Redis proxy with twemproxy and toxiproxy, and measure its memory
	PATH="$$PATH:/usr/sbin" go run ./internal/verify proxy $(ARGS)

bin/vegeta:
	GOBIN="$(CURDIR)/bin" go install github.com/tsenart/vegeta/v12@v12.13.0

ceiling: build ## The highest rates on the direct link
	$(BIN) run internal/verify/scenarios/bench/protected.yaml --scale 1
	$(BIN) run internal/verify/scenarios/bench/cold-local.yaml --scale 1
	$(BIN) run internal/verify/scenarios/bench/unprotected.yaml --scale 1

replay: build ## The incident under thirteen seeds, against the post-mortem's figures
	go run ./internal/verify replay -binary $(BIN) $(ARGS)

soak: build ## 300k requests/s for 30 minutes
	$(BIN) run internal/verify/scenarios/bench/soak.yaml --scale 1 $(ARGS)

validate: build ## Print known answers beside measured ones
	go run ./internal/verify validate -binary $(BIN) $(ARGS)

overhead: build ## Compare the CPU of id_check alone with that of no mitigation
	go run ./internal/verify overhead -binary $(BIN) $(ARGS)

diagnosis: build ## Check the diagnosis on drills whose cause is known
	go run ./internal/verify diagnosis -binary $(BIN) $(ARGS)

diagnosis-wire: build ## Check the diagnosis on MediaWiki, Django, go-redis/cache and the reference service, from the wire
	go run ./internal/verify diagnosis-wire -binary $(BIN) $(ARGS)

audit-validate: build buggy-shop ## Check the audit on services whose failures are known: ARGS='-parallel 4 ^bug_'
	go run ./internal/verify audit -binary $(BIN) -shop $(SHOP) $(ARGS)

regress: ## Compare the working tree with a git ref: make regress REF=main
	.ci/regress $(REF)

servers: ## Install the real Redis and database, if they are missing
	@scripts/install-servers

dist: ## Archives for Linux and macOS
	@for platform in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64; do \
		mkdir -p dist/$$platform && cp LICENSE README.md dist/$$platform && \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o dist/$$platform/cachedrill ./cmd/cachedrill && \
		tar -czf dist/cachedrill-$$platform.tar.gz -C dist/$$platform cachedrill LICENSE README.md && \
		echo dist/cachedrill-$$platform.tar.gz || exit 1; \
	done
