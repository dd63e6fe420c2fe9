version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Errors from closing what was only read, and from removing temporary files.
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [usestdlibvars]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [atrium.dev]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
