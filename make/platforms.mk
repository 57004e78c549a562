# Builds for other processors, systems and compilers.
.PHONY: test-arm test-macos
test-all: test-arm test-macos

# QEMU itself aborts when a forked process starts a thread.
test-arm: $(VENV)/build.group
	$(CONFIGURE) -B build/arm --toolchain cmake/toolchains/linux-arm64.cmake \
	  -DTANGLEWOOD_PYTHON=OFF -DTANGLEWOOD_TESTS=ON -DUSE_SYCL=OFF
	$(COMPILE) build/arm
	GTEST_FILTER=-Workers.WorkAfterFork $(BIN)/ctest --test-dir build/arm --output-on-failure

test-macos: $(VENV)/cross.group
	$(CONFIGURE) -B build/macos --toolchain cmake/toolchains/macos-arm64.cmake -DTANGLEWOOD_PYTHON=OFF
	$(COMPILE) build/macos
