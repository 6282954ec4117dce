version: "2"

run:
  build-tags: [interop, stress]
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

    # Data flows one way: command line, relay, gate, the five packages.
    depguard:
      rules:
        policy:
          files: ["${base-path}/policy/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/wrap, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/contain, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/snap, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/vault, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/ledger, desc: only wrap joins the five}
        contain:
          files: ["${base-path}/contain/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/wrap, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/policy, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/snap, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/vault, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/ledger, desc: only wrap joins the five}
        snap:
          files: ["${base-path}/snap/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/wrap, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/policy, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/contain, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/vault, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/ledger, desc: only wrap joins the five}
        vault:
          files: ["${base-path}/vault/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/wrap, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/policy, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/contain, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/snap, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/ledger, desc: only wrap joins the five}
        ledger:
          files: ["${base-path}/ledger/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/wrap, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
            - {pkg: github.com/grit-mcp/grit/policy, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/contain, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/snap, desc: only wrap joins the five}
            - {pkg: github.com/grit-mcp/grit/vault, desc: only wrap joins the five}
        wrap:
          files: ["${base-path}/wrap/**"]
          deny:
            - {pkg: github.com/grit-mcp/grit/internal/cli$, desc: it is a layer above}
        relay:
          files: ["${base-path}/wrap/**", "!$test"]
          deny:
            - {pkg: github.com/modelcontextprotocol/go-sdk, desc: its decoder rounds large ids and ignores trailing data}
            - {pkg: github.com/grit-mcp/grit/internal/setup/dial, desc: it brings in go-sdk}
