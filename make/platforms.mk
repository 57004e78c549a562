# Builds for other processors, systems and compilers.
.PHONY: test-arm test-libcxx test-macos
test-all: test-arm test-libcxx test-macos

# QEMU itself aborts when a forked process starts a thread.
test-arm: $(VENV)/build.group
	$(CONFIGURE) -B build/arm --toolchain cmake/toolchains/linux-arm64.cmake \
	  -DTANGLEWOOD_PYTHON=OFF -DTANGLEWOOD_TESTS=ON -DUSE_SYCL=OFF
	$(COMPILE) build/arm
	GTEST_FILTER=-ThreadPool.WorkAfterFork $(BIN)/ctest --test-dir build/arm --output-on-failure

# `make test` as near to a Mac as Linux comes: clang, libc++, and no CUDA, SYCL or emulator.
# A .pth file sets the order of loading in every process. GCC's unwinder comes first, to be the only
# one. Then comes our module, which would throw through libstdc++ once torch has made that global.
LIKE_A_MAC := --toolchain cmake/toolchains/oldest-clang.cmake -DUSE_CUDA=OFF -DTANGLEWOOD_EMULATOR=OFF
test-libcxx: $(VENV)/build.group
	$(call build_apart,libcxx,$(LIKE_A_MAC))
	cd $(call site_packages,libcxx) && echo "import ctypes as c;" \
	  "c.CDLL('libgcc_s.so.1', c.RTLD_GLOBAL); c.CDLL('$$(echo $$PWD/tanglewood/_core.*so)')" >libcxx.pth
	TANGLEWOOD_TEST_COMPLETE= build/libcxx/env/bin/python $(PYTEST) $(TESTS)

MACOS := $(CURDIR)/build/macos
build/macos/sdk.made: tests/packages/make_macos_sdk.py $(VENV)/cross.group
	rm -rf $(MACOS)/python $(MACOS)/sdk
	$(BIN)/python $< $(MACOS)
	$(INSTALL) --python $(MACOS)/python 'scikit-build-core>=1.2' 'nanobind>=3.1,<4'
	touch $@

# The wheel as `pip install .` builds it for the platform $(1), with the toolchain $(2) and the Python
# $(3). It is built in $(4) with the CMake settings $(5), and put in $(6).
# An isolated build would move nanobind each time, and so compile the module anew.
# uv refuses a Python that claims to be on another system, unless it has just seen it as it is.
define cross_wheel
	$(BIN)/uv pip list --quiet --python $(3) >/dev/null
	_PYTHON_HOST_PLATFORM=$(1) $(BIN)/uv build --wheel --no-build-isolation --clear --python $(3) \
	  -Ccmake.toolchain-file=cmake/toolchains/$(2).cmake -Cbuild-dir=$(4) \
	  $(addprefix -Ccmake.define.,$(5)) --out-dir $(6)
endef

# Unoptimised, and with the C++ tests linked beside it.
FOR_MACOS := TANGLEWOOD_TESTS=ON CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG CMAKE_OSX_SYSROOT=$(MACOS)/sdk \
  Python_INCLUDE_DIR=$(MACOS)/sdk/usr/include/python3.12
test-macos: build/macos/sdk.made
	$(call cross_wheel,macosx-14.0-arm64,macos-arm64,$(MACOS)/python,$(MACOS)/cmake,$(FOR_MACOS),$(MACOS)/dist)
	$(BIN)/python tests/packages/check_macos_wheel.py $(MACOS)/dist/*.whl \
	  $(MACOS)/cmake/libtanglewood.dylib $(MACOS)/sdk
