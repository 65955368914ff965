version: "2"

run:
  build-tags: [services, mutations]

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    # Imports point one way: values and time → SQL and plan → operators and runs → the four steps → hosts.
    # Each layer lists what it may import of this module; all else of the module is refused.
    depguard:
      rules:
        values:
          list-mode: lax
          files:
            - "**/shared/internal/watermark/**"
            - "**/shared/internal/wire/**"
            - "**/shared/internal/value/**"
            - "**/shared/internal/datetime/**"
            - "**/shared/internal/suggest/**"
            - "**/shared/internal/record/**"
            - "!$test"
          allow:
            - github.com/tidemark-stream/tidemark/shared/internal/datetime
            - github.com/tidemark-stream/tidemark/shared/internal/record
            - github.com/tidemark-stream/tidemark/shared/internal/suggest
            - github.com/tidemark-stream/tidemark/shared/internal/value
            - github.com/tidemark-stream/tidemark/shared/internal/watermark
            - github.com/tidemark-stream/tidemark/shared/internal/wire
          deny: &upward
            - {pkg: github.com/tidemark-stream/tidemark/, desc: it belongs to a later layer}
            - {pkg: github.com/aws/, desc: services are reached through the store and sink interfaces}
            - {pkg: github.com/redis/, desc: services are reached through the store and sink interfaces}
        plan:
          list-mode: lax
          files:
            - "**/shared/internal/sql/**"
            - "**/shared/internal/pipeline/**"
            - "**/shared/internal/decode/**"
            - "**/shared/internal/expr/**"
            - "**/shared/internal/aggregate/**"
            - "**/shared/internal/process/**"
            - "**/shared/internal/plan/**"
            - "**/shared/internal/change/**"
            - "!$test"
          allow:
            - github.com/tidemark-stream/tidemark/shared/internal/aggregate
            - github.com/tidemark-stream/tidemark/shared/internal/change
            - github.com/tidemark-stream/tidemark/shared/internal/datetime
            - github.com/tidemark-stream/tidemark/shared/internal/decode
            - github.com/tidemark-stream/tidemark/shared/internal/expr
            - github.com/tidemark-stream/tidemark/shared/internal/pipeline
            - github.com/tidemark-stream/tidemark/shared/internal/plan
            - github.com/tidemark-stream/tidemark/shared/internal/process
            - github.com/tidemark-stream/tidemark/shared/internal/record
            - github.com/tidemark-stream/tidemark/shared/internal/sql
            - github.com/tidemark-stream/tidemark/shared/internal/suggest
            - github.com/tidemark-stream/tidemark/shared/internal/value
            - github.com/tidemark-stream/tidemark/shared/internal/watermark
            - github.com/tidemark-stream/tidemark/shared/internal/wire
          deny: *upward
        operators:
          list-mode: lax
          files:
            - "**/shared/internal/run/**"
            - "**/shared/internal/operator/**"
            - "!$test"
          allow:
            - github.com/tidemark-stream/tidemark/shared/internal/aggregate
            - github.com/tidemark-stream/tidemark/shared/internal/change
            - github.com/tidemark-stream/tidemark/shared/internal/datetime
            - github.com/tidemark-stream/tidemark/shared/internal/decode
            - github.com/tidemark-stream/tidemark/shared/internal/expr
            - github.com/tidemark-stream/tidemark/shared/internal/operator
            - github.com/tidemark-stream/tidemark/shared/internal/pipeline
            - github.com/tidemark-stream/tidemark/shared/internal/plan
            - github.com/tidemark-stream/tidemark/shared/internal/process
            - github.com/tidemark-stream/tidemark/shared/internal/record
            - github.com/tidemark-stream/tidemark/shared/internal/run
            - github.com/tidemark-stream/tidemark/shared/internal/sql
            - github.com/tidemark-stream/tidemark/shared/internal/store$
            - github.com/tidemark-stream/tidemark/shared/internal/suggest
            - github.com/tidemark-stream/tidemark/shared/internal/value
            - github.com/tidemark-stream/tidemark/shared/internal/watermark
            - github.com/tidemark-stream/tidemark/shared/internal/wire
          deny: *upward
        steps:
          list-mode: lax
          files:
            - "**/shared/internal/engine/**"
            - "!$test"
          allow:
            - github.com/tidemark-stream/tidemark/shared/internal/aggregate
            - github.com/tidemark-stream/tidemark/shared/internal/change
            - github.com/tidemark-stream/tidemark/shared/internal/datetime
            - github.com/tidemark-stream/tidemark/shared/internal/decode
            - github.com/tidemark-stream/tidemark/shared/internal/engine
            - github.com/tidemark-stream/tidemark/shared/internal/expr
            - github.com/tidemark-stream/tidemark/shared/internal/operator
            - github.com/tidemark-stream/tidemark/shared/internal/pipeline
            - github.com/tidemark-stream/tidemark/shared/internal/plan
            - github.com/tidemark-stream/tidemark/shared/internal/process
            - github.com/tidemark-stream/tidemark/shared/internal/record
            - github.com/tidemark-stream/tidemark/shared/internal/run
            - github.com/tidemark-stream/tidemark/shared/internal/sql
            - github.com/tidemark-stream/tidemark/shared/internal/store$
            - github.com/tidemark-stream/tidemark/shared/internal/suggest
            - github.com/tidemark-stream/tidemark/shared/internal/value
            - github.com/tidemark-stream/tidemark/shared/internal/watermark
            - github.com/tidemark-stream/tidemark/shared/internal/wire
          deny: *upward
        adapters:
          list-mode: lax
          files:
            - "**/shared/internal/envelope/**"
            - "**/shared/internal/input/**"
            - "**/shared/internal/price/**"
            - "**/shared/internal/sink/**"
            - "**/shared/internal/store/**"
            - "**/shared/internal/stream/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark-stream/tidemark/shared/internal/engine, desc: "the steps use adapters, and adapters do not know the steps"}
            - {pkg: github.com/tidemark-stream/tidemark/shared/internal/host, desc: hosts are the last layer}
            - {pkg: github.com/tidemark-stream/tidemark/shared/cli, desc: the command is above the hosts}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
