# Every target sets up what it needs in $(VENV), from Python, make and a C++20 compiler alone.

PYTHON ?= python3
VENV ?= .venv

bin := $(VENV)/bin
install := $(bin)/python -m pip install --quiet
pytest = $(bin)/python -m pytest $(ARGS)
testable := $(VENV)/.bartorch $(VENV)/.group-test
native := $(shell find native -name '*.cpp' -o -name '*.h')

.PHONY: demo test test-callback test-long test-gpu bench bench-gpu lint format docs clean

demo: $(VENV)/.bartorch
	$(bin)/bartorch demo

# For example: make test ARGS="-k wavelet"
test: $(testable)
	$(pytest) --numprocesses auto --maxprocesses 8 --dist loadfile

test-callback: $(testable)
	BARTORCH_JAX_ROUTE=callback $(pytest) -k "jax or jit"

test-long: $(testable)
	$(pytest) tests/robustness/test_differential.py --hypothesis-profile long --timeout 0

test-gpu: $(testable)
	BARTORCH_TEST_GPU=1 $(pytest)

# Needs the `bart` command too. For example: make bench ARGS="--parts headline --only Wavelet"
bench: $(testable) $(VENV)/peer/.made
	PYTHONPATH=tests $(bin)/python -m benchmarks $(VENV)/peer/bin/python $(ARGS)

bench-gpu: $(testable)
	PYTHONPATH=tests $(bin)/python -m benchmarks.gpu

lint: $(testable) $(VENV)/.group-lint
	$(bin)/ruff check .
	$(bin)/ruff format --check .
	$(bin)/clang-format --dry-run --Werror $(native)
	$(bin)/lint-imports
	$(bin)/mypy

format: $(VENV)/.group-lint
	$(bin)/ruff check --fix-only .
	$(bin)/ruff format .
	$(bin)/clang-format -i $(native)

docs: $(VENV)/.group-docs
	$(bin)/mkdocs build --strict

clean:
	rm -rf $(VENV) build dist site

$(VENV)/.made:
	$(PYTHON) -m venv $(VENV)
	$(install) 'pip>=25.1'
	touch $@

$(VENV)/peer/.made: tests/benchmarks/peer-requirements.txt | $(VENV)/.made
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

$(VENV)/.group-%: pyproject.toml | $(VENV)/.made
	$(install) --group $*
	touch $@

# The build needs the headers of an old jaxlib, which is kept apart from the one that tests import.
$(VENV)/.xla-headers: pyproject.toml | $(VENV)/.made
	$(install) --group xla-headers --no-deps --upgrade --target $(VENV)/xla-headers
	touch $@

# An editable install: changes to Python take effect at once, and changes to C++ are rebuilt here.
# It is not isolated, so that the paths of the headers stay the same and only what changed compiles.
$(VENV)/.bartorch: $(VENV)/.group-build $(VENV)/.xla-headers CMakeLists.txt $(shell find native)
	@echo "Compiling the kernels, which takes a few minutes the first time"
	PYTHONPATH=$(abspath $(VENV))/xla-headers $(install) --editable '.[plot]' \
		--no-build-isolation --check-build-dependencies --no-warn-conflicts \
		--config-settings build-dir=$(VENV)/build
	touch $@

include tests/interop/interop.mk tests/sanitize/sanitize.mk
