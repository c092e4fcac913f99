name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  without-a-gpu:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # Entries are keyed by content, so the latest cache serves any commit.
      - uses: actions/cache@v5
        with:
          path: ~/.cache/conformance
          key: smoke-${{ github.sha }}
          restore-keys: smoke-
      - run: .ci/run
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          .venv/bin/conformance cache --keep-days 7
          .venv/bin/conformance report reports/junit*.xml --expect-files 2 --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: results
          path: reports
