PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/funnelfold predict examples/ubiquitin.fasta -o demo --overwrite
	$(BIN)/funnelfold score demo/ubiquitin/*.pdb --reference demo/ubiquitin/ubiquitin_rank1.pdb --scores tm_score,rmsd,molprobity

test: install .venv/kernels
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

# Numba notices an edit to a kernel's own file, but not to a routine that the kernel calls.
.venv/kernels: $(shell find src -name '*.py')
	find src -name '*.nb[ic]' -delete
	touch $@
