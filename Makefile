PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/base
	.venv/bin/lure demo --overwrite

test: .venv/extras
	.venv/bin/pytest

lint: .venv/extras
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/base: setup.cfg | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/extras: setup.cfg | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[bm3d,dicom,dev]"
	touch $@ .venv/base
