name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # Root can mount the volumes that some tests need.
      - run: sudo env "PATH=$PATH" GOFLAGS=-buildvcs=false .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go vet ./...
      # The other suites assume a volume that tells case apart and takes any byte in a name.
      - run: go test ./internal/glob ./internal/plan ./internal/work ./internal/option ./internal/textfile
      - name: Mirror a tree
        shell: bash
        run: |
          cp -R testdata/example "$RUNNER_TEMP/example"
          go run ./cmd/treesync sync internal "$RUNNER_TEMP/example"
          diff -r internal "$RUNNER_TEMP/example"
          go run ./cmd/treesync sync internal "$RUNNER_TEMP/example" --check

  dist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
