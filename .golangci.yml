version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
  settings:
    errcheck:
      # The command's writers remember their first error, and report it on exit.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      enable-default-rules: true
    testifylint:
      disable: [require-error]
  exclusions:
    rules:
      # These types only override methods of afero.Fs.
      - {path: ^test/filesystems/, text: 'exported: exported method'}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
