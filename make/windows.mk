# The wheel for Windows, built here and tested under Wine.
.PHONY: build-windows test-windows
test-all: test-windows

WINDOWS := $(CURDIR)/build/windows
WINDOWS_PYTHON := $(WINDOWS)/target

build/windows/python.made: tests/packages/make_windows_python.py $(VENV)/cross.group
	rm -rf $(WINDOWS)/python $(WINDOWS_PYTHON)
	$(BIN)/python $< $(WINDOWS)
	$(INSTALL) --python $(WINDOWS)/python 'scikit-build-core>=1.2' 'nanobind>=3.1,<4'
	touch $@

WITH_ITS_PYTHON := Python_INCLUDE_DIR=$(WINDOWS_PYTHON)/include \
  Python_LIBRARY=$(WINDOWS_PYTHON)/libs/python312.lib \
  Python_SABI_LIBRARY=$(WINDOWS_PYTHON)/libs/python3.lib

# Builds the wheel in build/windows/$(1) with the CMake settings $(2).
define windows_wheel
	$(call cross_wheel,win-amd64,windows-x86_64,$(WINDOWS)/python,$(WINDOWS)/$(1),$(2) \
	  $(WITH_ITS_PYTHON),$(WINDOWS)/$(1)/dist)
	$(BIN)/python tests/packages/check_windows_wheel.py $(WINDOWS)/$(1)/dist/*.whl
endef

# Unoptimised, to show quickly that everything compiles and links.
build-windows: build/windows/python.made
	$(call windows_wheel,plain,CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG)

build/windows/tests.made: pyproject.toml tests/packages/wine.pth build/windows/python.made
	$(INSTALL) --python-version 3.12 --python-platform x86_64-pc-windows-msvc \
	  --target $(WINDOWS_PYTHON)/Lib/site-packages --group test-windows
	cp tests/packages/wine.pth $(WINDOWS_PYTHON)/Lib/site-packages
	wine reg add 'HKCU\Software\Wine' /v Version /d win10 /f
	touch $@

test-windows: export WINEPREFIX := $(WINDOWS)/wine
test-windows: export WINEDEBUG := -all
WINE_PYTHON := tests/packages/wine_python.sh
ON_WINDOWS := tests/python/boost tests/python/graph tests/python/runtime tests/python/released \
  tests/python/kernels/test_nvrtc.py

test-windows: build-tests build/windows/tests.made
	$(call windows_wheel,release,TANGLEWOOD_TESTS=ON \
	  TANGLEWOOD_SPIRV_MODULES=$(CURDIR)/python/tanglewood/spirv)
	$(BIN)/ctest --test-dir $(WINDOWS)/release --output-on-failure
	$(WINE_PYTHON) -m pip install --quiet --no-index --no-deps --force-reinstall \
	  --no-warn-script-location $(WINDOWS)/release/dist/*.whl
	$(BIN)/python tests/packages/print_models.py >$(WINDOWS)/models.txt
	$(WINE_PYTHON) tests/packages/print_models.py | diff $(WINDOWS)/models.txt -
	$(WINE_PYTHON) $(PYTEST) $(ON_WINDOWS) -k 'not polars' $(TESTS)
