version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    lll:
      line-length: 120
  exclusions:
    presets: [std-error-handling]
    rules:
      # A struct tag holds a setting's documentation, and Go cannot wrap it.
      - linters: [lll]
        source: '`yaml:"'
      # Faults meet their interface through a type constraint, which unparam does not see.
      - linters: [unparam]
        path: ^chaos/
        text: '\.apply - result'
formatters:
  enable: [gofumpt, goimports]
