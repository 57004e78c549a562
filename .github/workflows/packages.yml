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
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install wheelhouse/*-abi3-*.whl && python -I tests/packages/print_models.py >models.txt
      - uses: actions/upload-artifact@v6
        with:
          name: models-linux
          path: models.txt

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

  # Only Linux makes the SPIR-V, so it is taken from that wheel.
  windows:
    needs: linux
    runs-on: windows-2025
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: msys2/setup-msys2@v2
        id: msys2
        with:
          msystem: UCRT64
          install: mingw-w64-ucrt-x86_64-gcc
      - uses: actions/download-artifact@v7
        with:
          name: wheels-linux
          path: build/linux
      - run: python -m zipfile -e build/linux/*-abi3-*.whl build/linux/unpacked
      # MinGW is on the path for this step alone, so the later ones show that the wheel needs none of it.
      - name: Build the wheel
        env:
          CMAKE_GENERATOR: Ninja
          CXX: g++
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
          TANGLEWOOD_SPIRV_MODULES: ${{ github.workspace }}/build/linux/unpacked/tanglewood/spirv
        run: |
          python=$(command -v python)
          PATH=$(cygpath "$MSYS2")/ucrt64/bin:$PATH "$python" -m pip wheel . --no-deps --wheel-dir dist
      - run: python -m pip install dist/*.whl && python -I tests/packages/check_installation.py
      - uses: actions/download-artifact@v7
        with:
          name: models-linux
      - name: Models have Linux's bits
        run: python -I tests/packages/print_models.py | diff models.txt -
      - run: choco install graphviz && python -m pip install --upgrade pip
      - run: python -m pip install --group test-windows
      - name: Both libraries' tests
        run: >-
          python -m pytest --numprocesses=auto
          tests/python/{boost,graph,runtime,released,kernels/test_nvrtc.py}
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-windows
          path: dist/*.whl

  packages:
    needs: [linux, macos, windows]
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
