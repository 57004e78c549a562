#!/usr/bin/env bash
# Installs tanglewood[xpu] in three ways, on a Debian that has only a C++ compiler and Python.
set -euo pipefail
cd /test/checkout

# Both builds share a compiler cache, for which their paths must be alike.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=/test CCACHE_NOHASHDIR=1
export CXX=c++ SKBUILD_BUILD_DIR=build/dev TMPDIR=/test/tmp
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_COMPILE=0 PATH=/test/env/bin:$PATH
mkdir "$TMPDIR"

start() {
  echo "From $1"
  /usr/bin/python3 -m venv --clear /test/env
}

# Intel's CPU device, in the version $1, stands in for the GPU and its driver.
check() {
  python -I tests/packages/check_installation.py
  python -I tests/packages/check_xpu.py driverless
  pip install "intel-opencl-rt==$1.*"
  python -I tests/packages/check_xpu.py boosting
  echo /opt/torch >/test/env/lib/python3.11/site-packages/torch.pth
  python -I tests/packages/check_xpu.py graphs
}

start "a checkout, as the README says"
TANGLEWOOD_SYCL=1 pip install '.[xpu]'
check 2026

start "the sdist, beside the SYCL runtime that torch 2.12 and before bring"
pip install 'intel-sycl-rt==2025.*'
pip install "$(echo /test/dist/*.tar.gz)[xpu]"
check 2025

start "the wheel"
pip install "$(echo /test/dist/*.whl)[xpu]"
check 2026

rm -r /test
