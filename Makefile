GO      ?= go
PREFIX  ?= /usr/local
BIN     ?= bin/grit
LINTER  ?= .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
APIDIFF ?= .tools/apidiff-$(DIFF_VERSION)/apidiff

LINT_VERSION := v2.15.0
DIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
TAGS         := interop,stress,clients

# The nearest release tag, else the commit. Outside a git checkout it is empty,
# and the program reports what the Go tool recorded.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || git log -1 --format=v0.0.0-g%h 2>/dev/null)

# The race detector needs a C compiler on Linux; grit itself does not.
RACE ?= $(if $(filter 1 darwin,$(shell $(GO) env CGO_ENABLED GOOS)),-race,$(warning no C compiler: testing without the race detector))

# Listed so that "make && sudo make install" does not need Go as root.
SOURCES := go.mod go.sum main.go $(shell find contain internal ledger policy snap vault wrap \
	\( -name node_modules -o -name testdata \) -prune -o -type f ! -name '*_test.go' -print 2>/dev/null)

PAGES := $(basename $(notdir $(wildcard man/*.[1-8].md)))
NPM   := internal/dev/interop/node_modules/go.mod

bindir   = $(DESTDIR)$(PREFIX)/bin
share    = $(DESTDIR)$(PREFIX)/share
manfile  = $(share)/man/man$(subst .,,$(suffix $(1)))/$(1)
bashfile = $(share)/bash-completion/completions/grit
zshfile  = $(share)/zsh/$(ZSH_FUNCTIONS)/_grit
fishfile = $(share)/fish/vendor_completions.d/grit.fish

ZSH_FUNCTIONS ?= site-functions

.PHONY: build demo test interop conformance clients lint api cross bench stress man install uninstall dist clean
.DELETE_ON_ERROR:

build: $(BIN)

$(BIN): $(SOURCES)
	CGO_ENABLED=0 $(GO) build -trimpath -tags urfave_cli_no_docs -ldflags '-s -w -X github.com/grit-mcp/grit/internal/cli.release=$(VERSION)' -o $@ .
	@touch $@

demo: $(BIN)
	@$(BIN) demo

test:
	$(GO) test $(RACE) -count=1 -timeout 30m $(ARGS) ./...

interop: $(NPM) internal/dev/interop/profiles/node_modules/go.mod
	$(GO) test -tags interop -count=1 $(ARGS) ./internal/dev/interop/...

conformance: $(BIN)
	@node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' || { echo 'make conformance needs Node 22 or later, and npm, on PATH' >&2; exit 1; }
	@$(MAKE) -s internal/dev/conformance/node_modules/go.mod
	$(GO) run ./internal/dev/conformance -grit $(BIN) $(ARGS)

# It installs about 1 GB, and needs a network namespace.
clients: internal/dev/clients/node_modules/go.mod
	$(GO) test -tags clients -count=1 -timeout 30m $(ARGS) ./internal/dev/clients/

# The empty go.mod keeps Go files that npm packages carry out of ./...
%/node_modules/go.mod: %/package.json %/package-lock.json
	cd $* && npm ci
	touch $@

lint: $(LINTER)
	$(LINTER) run ./...

.tools/golangci-lint-%/golangci-lint:
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

api: $(APIDIFF)
	.ci/api $(APIDIFF)

.tools/apidiff-%/apidiff:
	GOBIN='$(CURDIR)/$(@D)' $(GO) install golang.org/x/exp/cmd/apidiff@$*

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) vet -tags $(TAGS) ./...

bench: $(BIN) $(NPM)
	$(GO) run ./internal/dev/bench -grit $(BIN) $(ARGS)

# ARGS=-short is the form that CI runs.
stress:
	$(GO) test -tags stress -count=1 -timeout 2h ./internal/dev/stress/ $(ARGS)

man:
	$(GO) run ./internal/dev/mangen man

define put
	@(umask 022 && mkdir -p "$$(dirname '$(3)')")
	install -m $(1) $(2) '$(3)'

endef

install: $(BIN)
	$(call put,755,$(BIN),$(bindir)/grit)
	$(foreach page,$(PAGES),$(call put,644,man/$(page),$(call manfile,$(page))))
	$(call put,644,internal/cli/completion/grit.bash,$(bashfile))
	$(call put,644,internal/cli/completion/grit.zsh,$(zshfile))
	$(call put,644,internal/cli/completion/grit.fish,$(fishfile))

uninstall:
	rm -f '$(bindir)/grit' '$(bashfile)' '$(zshfile)' '$(fishfile)' $(foreach page,$(PAGES),'$(call manfile,$(page))')

dist:
	GO='$(GO)' MAKE='$(MAKE)' .ci/dist '$(VERSION)'

clean:
	rm -rf bin dist .tools internal/dev/*/node_modules internal/dev/interop/profiles/node_modules
