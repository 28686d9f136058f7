# The quick tests and the tour on the systems that students bring. `.ci/run` has all the others.
name: systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        versions:
          - { python: "3.11", resolution: lowest-direct }
          - { python: "3.14", resolution: highest }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    env:
      UV_SYSTEM_PYTHON: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.versions.python }}
      - run: python -m pip install uv
      - run: uv pip install --resolution ${{ matrix.versions.resolution }} --editable ".[jax,teach]"
      - run: uv pip install --editable ".[test-runner]"
      - run: workbench check
      - run: python -m pytest -n auto -m "not slow"
