# Hosted Macs have a virtual GPU, which torch cannot always use. Each step runs whatever the others did.
name: Metal
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read

jobs:
  apple-silicon:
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
      - name: Install Apple's Metal compiler
        run: xcrun metal --version || xcodebuild -downloadComponent MetalToolchain
      - name: Install what the plots need
        run: brew install graphviz
      - id: build
        run: make build-tests
      - name: Compile every kernel with Apple's compiler
        run: make test-python TESTS=tests/python/metal/test_metal_compiler.py
      - name: Run the suite on the CPU
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: make test
      - name: Run the suite on the GPU
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: make test-metal
