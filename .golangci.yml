version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A second Close is a no-op, so a deferred one is only a safety net.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Discard)\(\)'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
