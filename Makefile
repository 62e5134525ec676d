PYTHON ?= python3
BIN := .venv/bin
PYTEST = $(BIN)/pytest -q -p no:cacheprovider
SIDE_BY_SIDE := --numprocesses=2 --dist=loadfile
# What the other backends run: in `test` the code that differs between them, and in `test-all` all
# that uses a model.
CORE_TESTS := tests/training/test_trainer.py tests/models/test_backends.py
MODEL_TESTS := tests/layers tests/objectives tests/models tests/training tests/presets \
	tests/compatibility/test_stored.py

.PHONY: demo play test test-all lint wheel-check tpu-check
.DELETE_ON_ERROR:

demo: .venv/.installed
	$(BIN)/intraspeech demo --out demo

play: .venv/.installed-play
	$(BIN)/intraspeech play

test: .venv/.installed-test
	KERAS_BACKEND=tensorflow $(PYTEST) $(SIDE_BY_SIDE) -m 'not slow'
	KERAS_BACKEND=jax $(PYTEST) $(SIDE_BY_SIDE) -m 'not slow' $(CORE_TESTS)
	KERAS_BACKEND=torch $(PYTEST) $(SIDE_BY_SIDE) -m 'not slow' $(CORE_TESTS)

test-all: .venv/.installed-test
	KERAS_BACKEND=tensorflow $(PYTEST) $(SIDE_BY_SIDE)
	KERAS_BACKEND=jax $(PYTEST) $(SIDE_BY_SIDE) $(MODEL_TESTS)
	KERAS_BACKEND=torch $(PYTEST) $(SIDE_BY_SIDE) $(CORE_TESTS) tests/models/test_habits.py

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel must hold the weights and the data files, and work away from the checkout.
wheel-check: .venv/.installed-test
	set -e; folder=$$(mktemp -d); trap 'rm -r "$$folder"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$folder" > /dev/null; cd "$$folder"; \
	$(CURDIR)/$(BIN)/python -m zipfile -e *.whl .; echo 'mine(Wood)' > a.prog; \
	$(CURDIR)/$(BIN)/python -m keras_intraspeech run a.prog; \
	$(CURDIR)/$(BIN)/python -m keras_intraspeech evaluate agent_toyhouse --task lift --episodes 2

# With no network, where the system allows that: the TPU library likes to look for a cloud.
tpu-check: .venv-tpu/.installed
	$(shell unshare -rn true 2>/dev/null && echo unshare -rn) .venv-tpu/bin/python -m benchmarks.tpu_check

# The TPU compiler is about 1 GB, so it has an environment of its own.
.venv-tpu/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-tpu
	.venv-tpu/bin/pip install --editable '.[tpu]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	touch $@ .venv/.installed
