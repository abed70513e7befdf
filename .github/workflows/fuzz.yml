# Tests on every change, and a sharded fuzzing campaign every night.
#
# To use it in your own module, copy this file and scripts/fuzz, and replace
# "make deps" with whatever installs your C libraries.
name: Test and fuzz

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make deps
      - name: Let the tests mount a small disk of their own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: go test ./...
        env:
          RAPID_SEED: 1

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SAFEHANDLE_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      FUZZTIME: 10m
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # it would hold a second, stale copy of the corpus
      - run: make deps
      - name: Let the tests mount a small disk of their own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      # A cache cannot be changed, so each run saves a new one and starts from the last.
      - uses: actions/cache/restore@v4
        id: corpus
        with:
          path: ~/.cache/go-build/fuzz
          key: fuzz-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-${{ matrix.shard }}-

      - name: This shard's sweeps, and random sequences
        run: go test -count=1 -timeout=60m ./...
        env:
          RAPID_CHECKS: 2000
      - name: This shard's fuzz targets
        if: ${{ !cancelled() }}
        run: scripts/fuzz

      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ~/.cache/go-build/fuzz
          key: ${{ steps.corpus.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: failing-inputs-${{ matrix.shard }}
          path: |
            **/testdata/fuzz/
            **/testdata/rapid/
