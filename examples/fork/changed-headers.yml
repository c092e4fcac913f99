# For a fork of CUTLASS: tests the header lines that a pull request changes, with no GPU.
# Copy it to .github/workflows/, and set the repository variable CONFORMANCE to what pip should install,
# such as git+URL@COMMIT. It is a quick check and no proof, so keep a nightly run of the standard level.
name: Changed headers

on:
  pull_request:
    paths: ["include/**"]

permissions:
  contents: read

concurrency:
  group: changed-headers-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick-check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      # A pull request is checked out as a merge, whose first parent is the branch that it goes into.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          CONFORMANCE: ${{ vars.CONFORMANCE }}
        run: python -m pip install "${CONFORMANCE:?set the repository variable CONFORMANCE}"
      - name: Test the changed lines
        shell: bash
        run: conformance run --cutlass=. --changed-from='HEAD^1' --run-on=cpu --junitxml=reports/junit.xml | tee log.txt
      - name: Summary
        if: ${{ !cancelled() }}
        run: sed -n '/= changed lines =/,$ s/^/    /p' log.txt >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: changed-headers
          path: reports
