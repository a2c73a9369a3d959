# Short names for CMake, the tests and the linters. See docs/development.md.
PRESET ?= release
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
PREFIX ?= /usr/local
# The system interpreter, for which python3-venv is installed.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

BUILD := $(if $(filter release,$(PRESET)),build,build/$(PRESET))
VENV := build/venv
SOURCE_DIRECTORIES := $(wildcard include src cli python tests bench examples tools)
CXX_FILES = $(shell find $(SOURCE_DIRECTORIES) -name '*.cc' -o -name '*.h')
TYPED_PYTHON = $(shell find $(filter-out tests,$(SOURCE_DIRECTORIES)) -name '*.py' -o -name '*.pyi')
WITH_PYTHON := -DKYBERN_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python

.PHONY: toolchain all demo test test-wheel python-options sanitize fuzz lint format install clean
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target kybern_cli

demo: toolchain packages-build all
	$(BUILD)/kybern demo

test: toolchain packages-build packages-test $(BUILD)/build.ninja $(VENV)/installed
	cmake -B $(BUILD) -S . -DKYBERN_TESTS=ON $(WITH_PYTHON)
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	KYBERN_BUILD=$(BUILD) $(VENV)/bin/pytest

# Separate from `test`, because it builds the library twice more and downloads PyTorch.
test-wheel: toolchain packages-build packages-test $(VENV)/installed
	$(VENV)/bin/pytest tests/wheel

python-options: toolchain packages-build packages-test $(BUILD)/build.ninja $(VENV)/installed
	cmake -B $(BUILD) -S . $(WITH_PYTHON) && cmake --build $(BUILD) -j $(JOBS) --target kybern_python
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python tools/generate_python_options.py >$(BUILD)/options.py
	cp $(BUILD)/options.py python/kybern/options.py

sanitize: sanitize-address sanitize-thread

sanitize-%: packages-build packages-test packages-sanitize
	cmake --preset $*
	cmake --build build/$* -j $(JOBS) --target kybern_tests
	ctest --test-dir build/$* -j $(JOBS) --output-on-failure --no-tests=error

FUZZ_SECONDS ?= 600
SEEDS_table := tests/fuzz/table
SEEDS_edf := tests/fuzz/edf
SEEDS_kyb := tests/fixtures
fuzz: fuzz-table fuzz-edf fuzz-kyb

fuzz-%: packages-build packages-test packages-sanitize
	cmake --preset address
	cmake --build build/address -j $(JOBS) --target $*_fuzzer
	mkdir -p build/address/corpus/$*
	build/address/tests/fuzz/$*_fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=60 \
	  -artifact_prefix=build/address/ build/address/corpus/$* $(SEEDS_$*)

lint: toolchain packages-build packages-test packages-bench packages-lint $(VENV)/installed
	@echo clang-format && clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(if $(TYPED_PYTHON),$(VENV)/bin/mypy $(TYPED_PYTHON))
	cmake --preset lint $(WITH_PYTHON)
	tools/tidy build/lint $(JOBS)

format: packages-lint $(VENV)/installed
	@echo clang-format && clang-format-22 -i $(CXX_FILES)
	$(VENV)/bin/ruff check --select I --fix .
	$(VENV)/bin/ruff format .

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf build

toolchain:
	@tools/check-toolchain

packages-%:
	@tools/install-packages $*

$(BUILD)/build.ninja: | toolchain
	cmake --preset $(PRESET)

$(VENV)/installed: tools/requirements.txt python/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check $(addprefix -r ,$^)
	touch $@

include bench/bench.mk
$(BENCH_VENV)/installed: | packages-build packages-bench $(BUILD)/build.ninja
