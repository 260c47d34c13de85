# Parley needs Go and Node. `make test` installs the rest: see docs/development.md.

PREFIX  ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
RELEASE ?= $(shell packaging/version)
GOLANGCI_LINT := .tools/golangci-lint-v2.15.0

export PATH := $(CURDIR)/.tools/bin:$(PATH)

WEB         := clients/web
WEB_SOURCES := $(shell find $(WEB) homeserver/pages/static mls/machine -name node_modules -prune -o -name dist -prune -o -type f ! -name schema.d.ts -print) spec/openapi.json
WEB_BUNDLE  := .tools/web-bundle.stamp
NPM_FOLDERS := $(WEB) sytest/node sytest/harnesses
INSTALLED   := node_modules/.package-lock.json
# The last three run without the race detector: two are ten times slower with it, and tcp steps aside for it.
SYSTEM_TESTS = $(shell go list ./sytest/... ./examples/...) parley/mls/engine parley/authority/lease/rules parley/spec/tcp
UNIT_TESTS   = $(filter-out $(SYSTEM_TESTS),$(shell go list ./...))

# The program, the linter and the system tests are compiled alike, so each package is compiled once for them all.
AS_SHIPPED  = CGO_ENABLED=0 GOFLAGS="$(shell go env GOFLAGS) -trimpath"
WITH_BINARY := PARLEY_BINARY="$(CURDIR)/bin/parley"
# Vet is the linter's job, and Go's test cache cannot see that bin/parley has changed.
SYSTEM_TEST = env $(AS_SHIPPED) $(WITH_BINARY) go test -vet=off -count=1

.PHONY: run demo-federation build build-race install dist test test-go test-system test-harnesses test-web lint bench chaos stored-data fuzz tools programs clean

run: build
	bin/parley serve --data data $(ARGS)

demo-federation: build
	scripts/demo-federation bin/parley demo-data/federation

build: $(WEB_BUNDLE)
	$(AS_SHIPPED) go build -ldflags "-X main.release=$(RELEASE)" -o bin/parley ./cmd/parley

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/parley "$(DESTDIR)$(PREFIX)/bin/parley"

# KEYS=DIR signs it: see docs/releasing.md.
dist: $(WEB_BUNDLE)
	packaging/dist $(RELEASE)

# Downloads run beside the compiler and the linter. Each kind of test then has the machine to itself.
test:
	$(MAKE) --jobs --output-sync=line tools lint build-race
	$(MAKE) --jobs=1 test-go test-system test-harnesses test-web

# The linter holds all that Parley imports in memory, and each collection walks it.
lint: $(GOLANGCI_LINT) $(WEB_BUNDLE)
	$(AS_SHIPPED) GOGC=300 GOMEMLIMIT=4GiB $(GOLANGCI_LINT) run
	go mod tidy -diff
	cd $(WEB) && npm run check

# So that no test runs beside the compiling of a large library.
build-race: $(WEB_BUNDLE)
	go build -race $(UNIT_TESTS)

# By default, the detector sleeps for a second after each package.
test-go: $(WEB_BUNDLE)
	scripts/install-tools postgresql bubblewrap
	GORACE=atexit_sleep_ms=50 scripts/with-postgres go test -race -vet=off -skip ^TestRealHarness $(UNIT_TESTS)

test-system: build sytest/node/$(INSTALLED)
	scripts/install-tools postgresql bubblewrap python3 clamav-daemon seaweedfs
	scripts/with-postgres $(SYSTEM_TEST) -parallel=4 -timeout=20m -skip ^TestRealHarness $(SYSTEM_TESTS)

# Claude Code, Codex and Pi take about 1 GB to install.
test-harnesses: build sytest/harnesses/$(INSTALLED)
	scripts/install-tools bubblewrap
	$(SYSTEM_TEST) -run ^TestRealHarness ./supervisor/harness ./sytest/agents

test-web: build sytest/node/$(INSTALLED)
	scripts/install-tools chromium bubblewrap python3
	cd $(WEB) && $(WITH_BINARY) npm test

bench: build
	scripts/install-tools postgresql chromium
	$(WITH_BINARY) scripts/with-postgres go run ./sytest/bench $(ARGS)
	cd $(WEB) && $(WITH_BINARY) npm run bench

# Once a version is released, its data is never written again: raise this instead.
STORED_VERSION := v1
stored-data: build
	scripts/install-tools postgresql bubblewrap
	scripts/with-postgres $(SYSTEM_TEST) -run ^TestStoredData ./sytest/backup -keep $(STORED_VERSION)

chaos: build
	scripts/install-tools postgresql bubblewrap seaweedfs
	scripts/with-postgres $(SYSTEM_TEST) -v -timeout=60m ./sytest/chaos -faults=200 $(ARGS)

# `make test` runs only the targets' seeds. ARGS are the time for each target, and then folders.
fuzz: $(WEB_BUNDLE)
	scripts/fuzz $(ARGS)

tools: $(GOLANGCI_LINT) $(NPM_FOLDERS:%=%/$(INSTALLED)) programs

programs:
	scripts/install-tools postgresql chromium bubblewrap python3 clamav-daemon seaweedfs

clean:
	rm -rf bin .tools $(NPM_FOLDERS:%=%/node_modules) $(WEB)/dist/* mls/engine/dist/*

$(WEB_BUNDLE): $(WEB)/$(INSTALLED) $(WEB_SOURCES)
	cd $(WEB) && npm run build
	@mkdir -p $(@D) && touch $@

%/$(INSTALLED): %/package-lock.json
	cd $* && npm ci --no-audit --no-fund

$(GOLANGCI_LINT):
	$(AS_SHIPPED) GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(@F:golangci-lint-%=%)
	mv .tools/golangci-lint $@
