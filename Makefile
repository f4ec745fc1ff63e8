PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Without cached bytecode, each of the many processes that start here takes seconds to import.
unexport PYTHONDONTWRITEBYTECODE
# speechqueue sets this for itself; the tests also import ONNX Runtime directly.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: benchmark demo test test-tools lint reference

demo: $(VENV)/installed
	$(BIN)/speechqueue render examples/prompts.csv --batch demo --out out/demo
	$(BIN)/speechqueue results demo

test: test-tools
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(TESTS)

test-tools: $(VENV)/installed-dev
	.ci/install-programs
	.ci/setup-aarch64
	.ci/install-qwen-oracle
	.ci/install-kokoro-speakers
	$(BIN)/speechqueue convert --setup

lint: $(VENV)/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(VENV)/installed-dev
	.ci/install-programs
	$(BIN)/python benchmarks/speed.py $(ARGS)

# docs/commands.md is made from the command line's own help.
reference: $(VENV)/installed
	$(BIN)/python tests/support/command_reference.py > docs/commands.md

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
