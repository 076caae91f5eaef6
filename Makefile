# Each target first makes .venv, with the pinned versions in requirements.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# One thread for each test process: they share the cores.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal --ignore tests/speed

.PHONY: demo test lint types speed lowest pages

demo: $(INSTALLED)
	$(BIN)/bench run demo

test: lint types
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and the import rules need the folders where an installed wheel has them.
types: $(INSTALLED)
	tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && cp -R bench "$$tree" \
	&& cp -R explainers metrics models reports "$$tree/bench" && cd "$$tree" \
	&& "$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p bench \
	&& "$(CURDIR)/$(BIN)/lint-imports" --no-cache "$(CURDIR)/pyproject.toml"

speed: $(INSTALLED)
	$(BIN)/pytest tests/speed $(ARGS)

# The tests, with each dependency at its lower bound laid over .venv. torch stays as it is,
# and so do Captum and Quantus, which are pinned at theirs.
lowest: $(INSTALLED)
	sed -nE '/"(torch|captum|quantus)/d; s/^    "([^"]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > .venv/lowest.txt
	rm -rf build/lowest
	$(BIN)/python -m pip install --quiet --no-compile --target build/lowest/site-packages $$(grep -v timm .venv/lowest.txt)
	$(BIN)/python -m pip install --quiet --no-compile --target build/lowest/site-packages --no-deps $$(grep timm .venv/lowest.txt)
	PYTHONPATH=$(CURDIR)/build/lowest/site-packages $(PYTEST) -p no:platformdirs $(ARGS)

# The files that are made from the declarations.
pages: $(INSTALLED)
	$(BIN)/bench list --markdown > docs/catalogue.md
	$(BIN)/bench schema > docs/suite.schema.json

# No dependency resolution, so that Quantus gets the headless OpenCV that is pinned, which needs no libGL.
$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
