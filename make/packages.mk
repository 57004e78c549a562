# The sdist and the wheel, and tests of them in new environments.
.PHONY: dist test-wheel test-git test-torch-oldest test-torch-newest
test-all: test-wheel test-git test-torch-oldest test-torch-newest

OLDEST_TORCH := torch==2.7.*

# The wheel is built from the sdist, and so proves that complete.
dist: $(VENV)/test.group build/sycl8.group
	rm -rf dist
	TANGLEWOOD_SYCL_PREFIXES=$(VENV):$$TANGLEWOOD_SYCL_PREFIXES $(BIN)/uv build --python $(VENV)

# Makes the environment build/$(1), which holds the packages $(2) and what they ask for.
define fresh
	$(BIN)/uv venv --quiet --clear --python $(VENV) build/$(1)
	$(INSTALL) --python build/$(1) $(2)
endef
WHEEL = $$(echo dist/*.whl)

test-wheel: dist
	$(BIN)/python tests/packages/check_archives.py dist
	$(call fresh,wheel,$(WHEEL))
	build/wheel/bin/python -I tests/packages/check_installation.py

test-git: | $(BIN)/uv
	$(call fresh,git,git+file://$(CURDIR))
	build/git/bin/python -I tests/packages/check_installation.py

test-torch-oldest: TORCH := $(OLDEST_TORCH)
test-torch-newest: TORCH := torch
test-torch-oldest test-torch-newest: dist
	$(call fresh,$@,$(WHEEL) --group test '$(TORCH)')
	build/$@/bin/python $(PYTEST) tests/python/graph $(TESTS)
