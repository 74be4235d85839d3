# Every target does its own set-up: system packages, virtual environment, build.
PYTHON ?= python3
BIN := .venv/bin
CYTHON := $(shell find rtcore hearsteer -name '*.pyx' -o -name '*.px[di]')

.PHONY: demo test test-arm64 test-sanitized lint bench validate

demo: .venv/booth .venv/built
	$(BIN)/hearsteer demo --data demo-data

# Tests that play in real time run alone, since a busy machine drops audio.
test: .venv/dev .venv/built
	$(BIN)/pytest -q -n auto --dist worksteal -m "not realtime"
	$(BIN)/pytest -q -m realtime

# The core's tests under qemu, and proof that its kernels use NEON.
test-arm64: .venv/dev
	tools/test-arm64

# The compiled modules' tests under AddressSanitizer.
test-sanitized: .venv/dev
	tools/test-sanitized

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY="core timing" picks some of the benchmarks.
bench: .venv/bench .venv/built
	$(BIN)/python -m tools.bench $(ONLY)

# DATA is a folder of outside data; see docs/development.md.
validate: .venv/dev .venv/built
	$(BIN)/python -m tools.validate $(DATA)

.venv/booth: pyproject.toml tools/packages/booth.txt
	tools/install-packages tools/packages/booth.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q Cython "setuptools>=77" -e ".[booth]"
	touch $@ .venv/built

.venv/dev: .venv/booth tools/packages/dev.txt
	tools/install-packages tools/packages/dev.txt
	$(BIN)/pip install -q --no-build-isolation -e ".[dev]"
	touch $@

.venv/bench: .venv/dev
	$(BIN)/pip install -q --no-build-isolation -e ".[bench]"
	touch $@

.venv/built: $(CYTHON) setup.py | .venv/booth
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@
