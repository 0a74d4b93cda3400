# Needs only make and Python 3.11 or later; everything else goes into the virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

CORE := twolearners heatmap lambda-sweep
COMMITTED := $(filter-out explore,$(patsubst results/%/manifest.json,%,$(wildcard results/*/manifest.json)))

.PHONY: results all-results gallery test lint verify install FORCE

results: $(CORE:%=results/%)

all-results: $(COMMITTED:%=results/%)

gallery: $(VENV)/.installed-dev
	$(BIN)/python docs/gallery.py

# `make results/NAME` runs configs/NAME.yaml.
results/%: configs/%.yaml $(VENV)/.installed FORCE
	$(BIN)/regcli run $< --out $@ --force

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

verify: $(VENV)/.installed
	$(BIN)/regcli verify results

install: $(VENV)/.installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "regcli needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed
