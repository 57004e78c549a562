# The tests under sanitizers.
.PHONY: test-address test-thread
test-all: test-address test-thread

COMMA := ,

sanitized = $(call build_apart,$(1),-DTANGLEWOOD_SANITIZE=$(2))
# Python is not instrumented, so the runtime must come first, and C++'s with it for exceptions.
sanitized_pytest = \
  LD_PRELOAD="$$($(CXX) -print-file-name=$(2)) $$($(CXX) -print-file-name=libstdc++.so)" \
  build/$(1)/env/bin/python -m pytest --capture=sys --sanitizer=$(1)

# The sanitizer holds freed memory back, so no test can show that memory stays flat.
test-address: $(VENV)/test.group
	$(call sanitized,address,address$(COMMA)undefined)
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	  $(call sanitized_pytest,address,libasan.so) $(PARALLEL) $(LIBRARIES) -k 'not stays_flat' $(TESTS)

WITH_POLARS = $(shell grep -l '^import polars' tests/python/boost/*.py)
# polars, which some tests import, crashes under this sanitizer. The last run checks no
# lock order: at a fork, pyarrow's allocator takes more than the 64 locks that the check can follow.
test-thread: export TSAN_OPTIONS := ignore_noninstrumented_modules=1
test-thread: $(VENV)/test.group
	$(call sanitized,thread,thread)
	$(call sanitized_pytest,thread,libtsan.so) tests/python/runtime/test_threads.py $(TESTS)
	TSAN_OPTIONS=$(TSAN_OPTIONS):detect_deadlocks=0 $(call sanitized_pytest,thread,libtsan.so) \
	  $(LIBRARIES) $(EVERYWHERE) $(TESTS) $(addprefix --ignore=,$(WITH_POLARS))
