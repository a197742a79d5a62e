# The release in .python-version if it is installed, and otherwise the default Python.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
EXTRAS ?= bm3d,dask,dicom,torch,volumes,xarray,dev

.PHONY: demo test lint docs

demo: .venv/base
	.venv/bin/lure demo --overwrite

# One process on each core, and one thread in each process.
test: .venv/extras
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --dist worksteal

lint: .venv/extras
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache --no-logo

docs: .venv/extras
	.venv/bin/pip install --quiet --editable ".[docs]"
	.venv/bin/sphinx-build --fail-on-warning --quiet docs build/docs

# An environment that another Python made is built again.
IDENTIFY := -c 'import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)'
ifneq ($(shell $(PYTHON) $(IDENTIFY)),$(shell .venv/bin/python $(IDENTIFY) 2>/dev/null))
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	$(PYTHON) -m venv --clear .venv

.venv/base: setup.cfg .venv/pyvenv.cfg
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/extras: setup.cfg .venv/pyvenv.cfg
	.venv/bin/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@ .venv/base
