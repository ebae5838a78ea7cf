version: "2"
run:
  tests: true
linters:
  default: standard
  disable: [govet] # .ci/run calls go vet itself
  enable: [errorlint, misspell, nolintlint, unconvert]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
