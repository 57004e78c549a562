name: Packages
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      # These builds of the tools also run in the manylinux container.
      - if: runner.os == 'Linux'
        run: >-
          "$CONDA/bin/conda" create --yes --prefix /tmp/spirv-tools
          --override-channels --channel conda-forge clang-15 llvm-spirv-15
      - uses: pypa/cibuildwheel@v3.2.1
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ runner.os }}
          path: wheelhouse/*.whl

  packages:
    needs: wheels
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/download-artifact@v4
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - run: TANGLEWOOD_TEST_COMPLETE=1 python3 tests/packages/check_archives.py dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist
