PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Python compiles the few libraries' files that are used, which is quicker than pip compiling all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint install

demo: install
	$(BIN)/funnelfold predict examples/ubiquitin.fasta -o demo --overwrite
	$(BIN)/funnelfold score demo/ubiquitin/*.pdb --reference demo/ubiquitin/ubiquitin_rank1.pdb --scores tm_score,rmsd,molprobity

test: .venv/kernels
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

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
# One prediction then compiles and downloads, so that the tests' processes do not all do so at once.
.venv/kernels: .venv/installed $(shell find src -name '*.py')
	find src -name '*.nb[ic]' -delete
	$(BIN)/funnelfold predict examples/ubiquitin.fasta -o .venv/first --overwrite --effort quick --language-model small
	touch $@
