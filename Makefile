PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# The install compiles nothing, so each module must keep its bytecode once it is used.
unexport PYTHONDONTWRITEBYTECODE

DEBIAN_TOOLS := chromium chromium-driver dicom3tools dcmtk orthanc orthanc-dicomweb

.PHONY: install tools demo test lint site pytest format

install: .venv/installed

.venv/installed: .python-version setup.cfg constraints.txt bundle/requirements.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/sonoswitch training
	$(BIN)/sonoswitch inference

# A browser, a DICOM validator and two DICOM peers. Without them, their tests are skipped.
tools:
	@command -v chromedriver >/dev/null && command -v dciodvfy >/dev/null && command -v dsrdump >/dev/null \
		&& test -e /usr/share/orthanc/plugins/libOrthancDicomWeb.so \
		|| { apt-get update -qq && apt-get install -qq --no-install-recommends $(DEBIAN_TOOLS) >/dev/null; } \
		|| echo "For every test to run, install: $(DEBIAN_TOOLS)"

test:
	$(MAKE) --jobs 2 install tools
	$(MAKE) --jobs 2 lint site pytest

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

site: install
	$(BIN)/mkdocs build --strict

pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
