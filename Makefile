PYTHON ?= python3
BIN := .venv/bin
JAX_TESTS := tests/layers tests/objectives tests/models tests/training tests/presets
# Run apart from the rest only so that both of two cores stay busy.
JOURNEY_TESTS := tests/cli tests/worlds tests/test_examples.py

.PHONY: demo test test-tensorflow test-jax test-journeys lint
.DELETE_ON_ERROR:

demo: .venv/.installed
	$(BIN)/intraspeech demo --out demo

test: .venv/.installed-test
	$(MAKE) --no-print-directory --jobs=2 --keep-going test-tensorflow test-jax test-journeys

test-tensorflow: .venv/.installed-test
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q $(addprefix --ignore=,$(JOURNEY_TESTS))

test-journeys: .venv/.installed-test
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q -p no:cacheprovider $(JOURNEY_TESTS)

test-jax: .venv/.installed-test
	KERAS_BACKEND=jax $(BIN)/pytest -q -p no:cacheprovider $(JAX_TESTS)

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[test]'
	touch $@ .venv/.installed
