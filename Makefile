# Every target does its own set-up: system packages, virtual environment, build.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
CYTHON := $(shell find rtcore calibration hearsteer -name '*.pyx' -o -name '*.px[di]')

.NOTPARALLEL:
.PHONY: demo test test-appliance test-arm64 test-sanitized wheel-windows test-windows lint docs bench validate

demo: .venv/booth .venv/built
	$(BIN)/hearsteer demo --data demo-data

# Some tests wait for a browser or a server, so there is one worker more than cores, each with one thread.
# Tests that play in real time run last, since a busy machine drops audio. They mostly wait, so four fit.
# Many tests start the command, which would compile itself each time if bytecode were not kept.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -q --dist worksteal
test: .venv/dev .venv/built
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(PYTEST) -n $$(($$(nproc) + 1)) -m "not realtime"
	$(PYTEST) -n 4 -m realtime

# The provisioned appliance on a real kernel, under qemu. ONLY="resets alsa" picks some of the scenarios.
test-appliance: .venv/booth .venv/built
	tools/install-packages tools/packages/appliance-test.txt
	$(BIN)/python -m tools.appliance_test $(ONLY)

# The core's tests under qemu, and proof that its kernels use NEON.
test-arm64: .venv/dev
	tools/test-arm64

# The compiled modules' tests under AddressSanitizer.
test-sanitized: .venv/dev
	tools/test-sanitized

# A wheel in dist/, so that a lab needs no compiler. WINDOWS_PYTHON=3.13 picks another Python than 3.12.
wheel-windows: .venv/dev
	tools/windows/build-wheel

# That wheel under Wine: its numbers against those on Linux, and the analysis tests.
test-windows: .venv/dev .venv/built
	tools/windows/test

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site in build/site. A broken link or any other warning fails it.
docs: .venv/dev .venv/built
	$(BIN)/mkdocs build --strict
	@echo "To read and search it: $(BIN)/mkdocs serve --open"

# ONLY="core timing" picks some of the benchmarks.
bench: .venv/bench .venv/built
	$(BIN)/python -m tools.bench $(ONLY)

# DATA is a folder of outside data; see docs/development.md.
validate: .venv/dev .venv/built
	$(BIN)/python -m tools.validate $(DATA)

.venv/system: tools/packages/booth.txt
	tools/install-packages $<
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	touch $@

.venv/tools: tools/packages/dev.txt .venv/system
	tools/install-packages $<
	touch $@

# Installing compiles too, so each target installs once, with all the extras that it needs.
.venv/booth: EXTRAS = booth
.venv/dev: EXTRAS = dev
.venv/bench: EXTRAS = dev,bench
.venv/dev .venv/bench: .venv/tools
.venv/booth .venv/dev .venv/bench: pyproject.toml .venv/system
	@echo "Fetching Python packages and compiling. The first time, this takes a minute or two."
	$(BIN)/pip install -q Cython "setuptools>=77" -e ".[$(EXTRAS)]"
	touch $@ .venv/booth .venv/built

.venv/built: $(CYTHON) setup.py
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@
