PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
RUNS ?= runs
BIN := $(VENV)/bin
BOX_ENV := $(VENV)/.box
DEV_ENV := $(VENV)/.dev
CAMERA := $(if $(FIELDS),--camera "$(FIELDS)",--camera sim) $(if $(UM_PER_PX),--um-per-px $(UM_PER_PX))

.PHONY: demo test models bench stress lock

demo: $(BOX_ENV)
	$(BIN)/smearbox serve --demo --data-dir .demo $(CAMERA) $(if $(PORT),--port $(PORT))

test: $(DEV_ENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# `make -j2 models` trains both films at once. A killed run resumes.
models: model-thick model-thin

model-%: $(DEV_ENV)
	$(BIN)/smearbox-train train model_build/recipes/$*.toml --data $(DATA) --run $(RUNS)/$*
	$(BIN)/smearbox-train quantize $(RUNS)/$* --data $(DATA) --out device/smearbox/models/$*.zip \
		--float-weights model_build/smearbox_train/weights/$*.npz
	$(BIN)/smearbox-train evaluate device/smearbox/models/$*.zip --data $(DATA) --report $(RUNS)/$*/report

bench: $(DEV_ENV)
	$(BIN)/python benchmarks/speed.py

stress: $(DEV_ENV)
	$(BIN)/python benchmarks/stress.py

# Needs uv. The lock files name versions and hashes, and no index. Every Python gets the versions that CI tests.
LOCK := uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --generate-hashes \
	--no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --extra train --group dev --output-file requirements/dev.txt
	$(LOCK) --constraint requirements/dev.txt --output-file requirements/box.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BOX_ENV) $(DEV_ENV): $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --require-hashes --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

include image_builder/image.mk
