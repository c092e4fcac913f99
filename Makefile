PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup conformance test test-slow lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("conformance needs Python 3.11 or later: run make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

conformance: setup
	$(BIN)/pytest -k SM80 --level smoke --junitxml reports/junit.xml $(ARGS)

test: setup
	$(BIN)/pytest tests -m 'not slow' -n auto --dist loadfile $(ARGS)

# In the order of their names. xdist would start with the files that have the most tests, and those are short.
test-slow: setup
	$(BIN)/pytest tests -m slow -n auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
