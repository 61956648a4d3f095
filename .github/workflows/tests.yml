name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install
        run: python -m pip install --no-cache-dir ".[test,lint,docs]"
        env:
          # MMDetection is built here, and its deepest file needs a short path on Windows.
          TMPDIR: ${{ runner.temp }}
      - name: Check the code
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
          mkdocs build --strict
      - name: Test
        run: pytest -n 2
        env:
          # The tests read and write their files in Python's default encoding.
          PYTHONUTF8: "1"
