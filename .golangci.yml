version: "2"

run:
  build-tags: [interop, stress, clients]
  tests: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - godox
    - nilnesserr
    - nolintlint
    - unconvert
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [errcheck, forbidigo]
      # grit serves every revision of the protocol, so it uses what the newest deprecates.
      - text: "SA1019: .*as of protocol version"
        linters: [staticcheck]
      - path-except: ^(policy|contain|snap|vault|ledger)/
        linters: [forbidigo]

  settings:
    errorlint:
      # Whether to expose a cause is a choice, and system calls return bare errors.
      errorf: false
      comparison: false
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|log\.(Print|Fatal).*|print|println)$
          msg: the five packages never print
    staticcheck:
      # The linter's own default, less the rewrites that are a matter of taste.
      checks: [all, "-QF*", -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    nolintlint:
      require-explanation: true
      require-specific: true

    # The floors of CONTRIBUTING.md. Each rule lists all of grit that a floor may
    # import, so nothing looks upward, and nothing outside dev links dev.
    depguard:
      rules:
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
        system:
          files: ["${base-path}/internal/argpath/**", "${base-path}/internal/proc/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
        five:
          files: ["${base-path}/policy/**", "${base-path}/contain/**", "${base-path}/snap/**", "${base-path}/vault/**", "${base-path}/ledger/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
        checks:
          files: ["${base-path}/internal/scan/**", "${base-path}/internal/shell/**", "${base-path}/internal/hook/**", "${base-path}/internal/state/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/scan
            - github.com/grit-mcp/grit/internal/shell
            - github.com/grit-mcp/grit/internal/hook
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/policy
            - github.com/grit-mcp/grit/contain
        project:
          files: ["${base-path}/internal/project/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/scan
            - github.com/grit-mcp/grit/internal/shell
            - github.com/grit-mcp/grit/internal/hook
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/policy
            - github.com/grit-mcp/grit/contain
            - github.com/grit-mcp/grit/snap
            - github.com/grit-mcp/grit/vault
            - github.com/grit-mcp/grit/ledger
            - github.com/grit-mcp/grit/internal/project
        hosts:
          files: ["${base-path}/internal/host/**", "${base-path}/internal/relay/**", "${base-path}/internal/builtin/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/internal/host
            - github.com/grit-mcp/grit/internal/relay
            - github.com/grit-mcp/grit/internal/builtin
            - github.com/grit-mcp/grit/contain
        gate:
          files: ["${base-path}/wrap/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/scan
            - github.com/grit-mcp/grit/internal/shell
            - github.com/grit-mcp/grit/internal/hook
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/policy
            - github.com/grit-mcp/grit/contain
            - github.com/grit-mcp/grit/snap
            - github.com/grit-mcp/grit/vault
            - github.com/grit-mcp/grit/ledger
            - github.com/grit-mcp/grit/internal/project
            - github.com/grit-mcp/grit/internal/host
            - github.com/grit-mcp/grit/internal/relay$
        history:
          files: ["${base-path}/internal/history/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/scan
            - github.com/grit-mcp/grit/internal/shell
            - github.com/grit-mcp/grit/internal/hook
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/policy
            - github.com/grit-mcp/grit/contain
            - github.com/grit-mcp/grit/snap
            - github.com/grit-mcp/grit/vault
            - github.com/grit-mcp/grit/ledger
            - github.com/grit-mcp/grit/internal/project
            - github.com/grit-mcp/grit/internal/host/protocol
            - github.com/grit-mcp/grit/internal/relay/remote
            - github.com/grit-mcp/grit/internal/history
            - github.com/grit-mcp/grit/wrap
        setup:
          files: ["${base-path}/internal/setup/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/grit-mcp/grit/, desc: CONTRIBUTING.md has the floors}]
          allow:
            - github.com/grit-mcp/grit/internal/base/
            - github.com/grit-mcp/grit/internal/argpath
            - github.com/grit-mcp/grit/internal/proc
            - github.com/grit-mcp/grit/internal/scan
            - github.com/grit-mcp/grit/internal/shell
            - github.com/grit-mcp/grit/internal/hook
            - github.com/grit-mcp/grit/internal/state
            - github.com/grit-mcp/grit/policy
            - github.com/grit-mcp/grit/contain
            - github.com/grit-mcp/grit/snap
            - github.com/grit-mcp/grit/vault
            - github.com/grit-mcp/grit/ledger
            - github.com/grit-mcp/grit/internal/project
            - github.com/grit-mcp/grit/internal/builtin
            - github.com/grit-mcp/grit/internal/relay/login
            - github.com/grit-mcp/grit/internal/relay/remote
            - github.com/grit-mcp/grit/internal/setup
            - github.com/grit-mcp/grit/wrap
        cli:
          files: ["${base-path}/internal/cli/**", "${base-path}/main.go", "!$test"]
          deny: [{pkg: github.com/grit-mcp/grit/internal/dev/, desc: it is never linked into grit}]
        exact-json:
          files: ["${base-path}/wrap/**", "${base-path}/internal/host/**", "${base-path}/internal/relay/*.go", "${base-path}/internal/relay/rpc/**", "${base-path}/internal/relay/remote/**", "!$test"]
          deny: [{pkg: github.com/modelcontextprotocol/go-sdk, desc: its decoder rounds large ids and ignores trailing data}]
