name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        # Labels of your own runners. Each needs Docker, NVIDIA's container toolkit and driver 580 or later.
        gpu: [a100, h100]
        cuda: [12.9.1, 13.0.1]
        cutlass: [v4.2.0, v4.7.0]
        shard: [1, 2, 3, 4]
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    timeout-minutes: 360
    container:
      image: nvidia/cuda:${{ matrix.cuda }}-devel-ubuntu24.04
      options: --gpus all
    env:
      DEBIAN_FRONTEND: noninteractive
      CUDA_HOME: /usr/local/cuda
      CUTLASS_PATH: cutlass
      CELL: ${{ matrix.gpu }}-${{ matrix.cuda }}-${{ matrix.cutlass }}-${{ matrix.shard }}
    outputs:
      jobs: ${{ strategy.job-total }}
    steps:
      - run: apt-get update && apt-get install --yes git make g++ python3-venv zstd
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: NVIDIA/cutlass
          ref: ${{ matrix.cutlass }}
          path: cutlass
          sparse-checkout: include
      - uses: actions/cache/restore@v5
        with:
          path: kernel-cache
          key: ${{ env.CELL }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.CELL }}-
      - run: make setup
      - name: Run
        # Shorter than the job's, so that the steps below still keep what has finished.
        timeout-minutes: 330
        run: >-
          exec .venv/bin/pytest --level nightly --run-on gpu -n auto --shard ${{ matrix.shard }}/4
          --kernel-cache=kernel-cache --junitxml "reports/$CELL.xml"
      - if: ${{ !cancelled() }}
        run: .venv/bin/conformance cache --kernel-cache=kernel-cache --keep-days 3
      # A failed night's kernels are worth keeping too.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: kernel-cache
          key: ${{ env.CELL }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: ${{ always() }}
        with:
          name: shard-${{ env.CELL }}
          path: reports
          overwrite: true

  hunt:
    strategy:
      fail-fast: false
      matrix:
        gpu: [a100, h100]
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    timeout-minutes: 90
    container:
      image: nvidia/cuda:13.0.1-devel-ubuntu24.04
      options: --gpus all
    env:
      DEBIAN_FRONTEND: noninteractive
      CUDA_HOME: /usr/local/cuda
      CUTLASS_PATH: cutlass
    steps:
      - run: apt-get update && apt-get install --yes git make g++ python3-venv
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: NVIDIA/cutlass
          ref: v4.7.0
          path: cutlass
          sparse-checkout: |
            include
            tools/util/include
      - run: make setup
      - name: Hunt
        # The run's id is a new seed each night, and stays the same if the job is run again.
        run: exec .venv/bin/conformance hunt --minutes 60 --run-on gpu --data-seed "$GITHUB_RUN_ID"
      - if: ${{ !cancelled() }}
        run: .venv/bin/conformance report reports/hunt.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ always() }}
        with:
          name: hunt-${{ matrix.gpu }}
          path: reports
          overwrite: true

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: make setup
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: reports
          merge-multiple: true
      - name: Merge
        env:
          JOBS: ${{ needs.shard.outputs.jobs }}
        run: .venv/bin/conformance report reports --expect-files "$JOBS" --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: reports
          overwrite: true
