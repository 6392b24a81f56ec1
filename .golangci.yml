version: "2"

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/mcpgate/mcpgate

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
