PYTHON ?= python3
# The version that the tests run on. The range of the extra may resolve to a far larger build.
TORCH ?= 2.13.0

.PHONY: demo test lint docs

demo: .venv/base
	.venv/bin/lure demo --overwrite

test: .venv/extras
	.venv/bin/pytest

lint: .venv/extras
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

docs: .venv/extras
	.venv/bin/pip install --quiet --editable ".[docs]"
	.venv/bin/sphinx-build --fail-on-warning --quiet docs build/docs

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/base: setup.cfg | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/extras: setup.cfg | .venv/bin/pip
	.venv/bin/pip install --quiet torch==$(TORCH)
	.venv/bin/pip install --quiet --editable ".[bm3d,dask,dicom,torch,dev]"
	touch $@ .venv/base
