# A plain install on each real platform. .ci/run holds the full tests, which need Linux.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # This job saves the checkpoints and the rewards with which the others compare their own.
  reference:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python .ci/wheels.py "$RUNNER_TEMP/wheels"
      - run: python -m pip install .
      - name: Play
        run: |
          mkdir exchange && cd exchange
          python ../.ci/platform_job.py play linux
          python ../.ci/platform_job.py exchange linux
      - uses: actions/upload-artifact@v4
        with:
          name: exchange
          path: exchange

  platform:
    needs: reference
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: exchange
          path: ${{ runner.temp }}/exchange
      - run: python -m pip install . pytest
      - run: hydroenv doctor
      - name: Compare with Linux, and test files, locks and workers
        working-directory: ${{ runner.temp }}/exchange
        run: |
          python "$GITHUB_WORKSPACE/.ci/platform_job.py" play "$RUNNER_OS-$RUNNER_ARCH"
          python "$GITHUB_WORKSPACE/.ci/platform_job.py" exchange "$RUNNER_OS-$RUNNER_ARCH"
          cp "$GITHUB_WORKSPACE/tests/integration/test_portability.py" .
          python -m pytest -o markers=slow test_portability.py
      - name: Train and evaluate
        working-directory: ${{ runner.temp }}
        run: |
          hydroenv train CylinderRotary
          hydroenv evaluate CylinderRotary --policy runs/CylinderRotary-1/policy.npz
