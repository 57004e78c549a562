name: Packages
on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  # cibuildwheel also installs and uses each wheel, as pyproject.toml says.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: pypa/cibuildwheel@v4.4.0
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-linux
          path: wheelhouse/*.whl

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: pypa/cibuildwheel@v4.4.0
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-macos
          path: wheelhouse/*.whl

  # Hosted Macs have a virtual GPU, which torch cannot always use, so graphs come last.
  metal:
    needs: macos
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v7
        with:
          name: wheels-macos
          path: dist
      - name: Install what the plots need
        run: brew install graphviz
      - id: install
        run: pipx run uv pip install --python "$(command -v python)" dist/*-abi3-*.whl --group test
      - run: tanglewood doctor
      # LightGBM is given torch's OpenMP, as in the Makefile.
      - name: Boosting on the GPU
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          DYLD_LIBRARY_PATH=$(python -c 'import torch; print(torch.__path__[0])')/lib \
            TANGLEWOOD_TEST_DEVICE=metal python -m pytest tests/python/boost
      - name: Graphs on the GPU
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: TANGLEWOOD_TEST_DEVICE=mps python -m pytest tests/python/graph

  packages:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: pipx run build --sdist
      - uses: actions/download-artifact@v7
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - run: TANGLEWOOD_TEST_COMPLETE=1 python3 tests/packages/check_archives.py dist
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: dist
