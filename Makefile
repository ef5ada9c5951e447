PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test quick lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/tabtrial run builtin:breast_cancer --target diagnosis

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

quick: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not slow'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
